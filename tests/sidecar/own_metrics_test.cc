// What follows from Prometheus's own metrics.

#include "sidecar/upstream/past_watch.h"
#include "sidecar/upstream/queue_watch.h"
#include "tests/sidecar/support.h"

namespace sketchcar {
namespace {

constexpr Millis kStart = 20'000 * kDay;

TEST(OwnMetrics, AreReadAsPrometheusWritesThem) {
  const OwnMetrics metrics = parse_own_metrics(R"(# HELP prometheus_tsdb_blocks_loaded Number of blocks 7
prometheus_http_requests_total{code="204",handler="/api/v1/admin/tsdb/delete_series"} 2
prometheus_http_requests_total{code="500",handler="/api/v1/admin/tsdb/delete_series"} 1
prometheus_remote_storage_histograms_total{remote_name="a b",url="http://h:9095/api/v1/write"} 5
prometheus_remote_storage_samples_total{remote_name="a b",url="http://h:9095/api/v1/write"} 1.5e+06
prometheus_remote_storage_samples_dropped_total{reason="dropped_series",remote_name="a b",url="http://h:9095/api/v1/write"} 9
prometheus_remote_storage_samples_in_total 3
prometheus_remote_storage_histograms_dropped_total{reason="nhcb_in_rw1_not_supported",remote_name="a b"} 4
prometheus_tsdb_lowest_timestamp 9.223372036854776e+18
prometheus_tsdb_head_min_time 1.7e+12
prometheus_tsdb_head_series 40
prometheus_tsdb_head_series_created_total 41
prometheus_broken{ NaN
)");
  ASSERT_EQ(metrics.queues.size(), 1);
  const QueueCounts& queue = metrics.queues.begin()->second;
  EXPECT_EQ(queue.url, "http://h:9095/api/v1/write");
  EXPECT_EQ(queue.attempted, 1'500'005);
  EXPECT_EQ(queue.too_old, 0);
  EXPECT_EQ(metrics.past.deletions, 2);
  EXPECT_EQ(metrics.past.blocks, 0);
  EXPECT_EQ(metrics.past.oldest_time, kEndOfTime);
  EXPECT_EQ(metrics.head_min_time, 1'700'000'000'000);
  EXPECT_EQ(metrics.custom_histograms_dropped, 4);
  EXPECT_EQ(metrics.head_series, 40);
  EXPECT_EQ(metrics.series_created, 41);
}

/// An engine that has had `m` by remote write for the last half hour.
class Watching : public testing::Test {
 protected:
  Watching() {
    EXPECT_TRUE(engine_.adopt({.plan = {.metrics = {{"m", kDay}}}}, Engine::State::kKeep).ok());
    while (now_ < kStart + 30 * kMinute) scrape();
    queue().url = "http://sketchcar:9095/api/v1/write";
    poll();
  }

  QueueCounts& queue() { return own_.queues["ours"]; }

  void write(Millis time) {
    const std::string series = wire::series({{"__name__", "m"}}, wire::sample(time, 1));
    EXPECT_EQ(engine_.write({"POST", "/api/v1/write", {}, wire::snappy(series)}).status, 204);
  }

  void scrape() {
    write(now_ += 15 * kSecond);
    ++queue().attempted;
  }

  void poll() {
    queues_.tick(now_);
    queues_.observe(own_, {engine_.samples_received(), engine_.samples_received(), partly_refused_}, now_);
    past_.observe(own_, sent_from_, {now_, now_});
  }

  bool holds(Millis ago) const {
    return engine_.store().metric_statuses().at(0).samples.contains({now_ - ago, now_ - ago});
  }
  bool is_forwarded() const { return !engine_.store().check_answered(whole_metric("m")).ok(); }

  Millis now_ = kStart;
  Millis sent_from_ = kEndOfTime;
  std::uint64_t partly_refused_ = 0;
  OwnMetrics own_{.past = {.oldest_time = kStart}, .shows_storage = true};
  const Settings settings_;
  Metrics metrics_;
  FakeClient client_{[](const HttpRequest&) { return HttpResponse(); }};
  Engine engine_{settings_, &client_, metrics_, [this] { return now_; }};
  QueueWatch queues_{engine_, 9095, now_};
  PastWatch past_{engine_};
};

TEST_F(Watching, ARequestInFlightIsNoSecondWriter) {
  ++queue().attempted;
  queue().pending = 1;
  poll();
  write(now_ + 1);
  queue().pending = 0;
  poll();
  EXPECT_FALSE(is_forwarded());
}

TEST_F(Watching, ARestartIsNoSecondWriterThoughItsCountsDoNotFall) {
  write(now_ + 1);
  ++own_.run;
  poll();
  poll();
  EXPECT_FALSE(is_forwarded());
}

TEST_F(Watching, ASampleThatUpstreamDidNotSendShowsASecondWriterUntilItHasGone) {
  write(now_ + 1);
  poll();
  for (int round = 0; round < 20; ++round) {
    scrape();
    write(now_ + 1);
    poll();
    ASSERT_TRUE(is_forwarded());
  }
  EXPECT_FALSE(holds(20 * kMinute));
  EXPECT_TRUE(engine_.findings().get().has_second_writer);
  for (const Millis end = now_ + QueueWatch::kSecondWriterMemory; now_ <= end; poll()) scrape();
  EXPECT_FALSE(is_forwarded());
}

TEST_F(Watching, OnlyTheQueueThatLeadsHereCounts) {
  own_.queues["other"] = {.url = "http://mimir/api/v1/push", .retried = 5, .failed = 5};
  poll();
  EXPECT_TRUE(holds(kSecond));
  ++queue().failed;
  poll();
  EXPECT_FALSE(holds(kSecond));
  EXPECT_TRUE(holds(5 * kMinute));
}

TEST_F(Watching, ARequestThatWasKeptInPartIsNoLoss) {
  ++partly_refused_;
  ++queue().failed;
  poll();
  EXPECT_TRUE(holds(kSecond));
}

TEST_F(Watching, RetriesHoldBackWhatCountsAsComplete) {
  const Millis before = engine_.store().complete_until();
  ++queue().retried;
  poll();
  scrape();
  EXPECT_EQ(engine_.store().complete_until(), before);
}

TEST_F(Watching, ACompactionChangesNothingButAnImportDoes) {
  ++own_.past.compactions;
  poll();
  ++own_.past.blocks;
  poll();
  EXPECT_TRUE(holds(20 * kMinute));
  ++own_.past.blocks;
  poll();
  EXPECT_FALSE(holds(20 * kMinute));
}

TEST_F(Watching, AnImportThatIsMergedAtOnceCountsToo) {
  ++own_.past.compactions;
  ++own_.past.overlapping_compactions;
  poll();
  EXPECT_FALSE(holds(20 * kMinute));
}

TEST_F(Watching, AfterARestartOfBothOnlyAShortAbsenceIsTrusted) {
  for (const Millis absence : {kMinute, 10 * kMinute}) {
    own_.past.started_at = now_ + absence;
    PastWatch(engine_).observe(own_, kEndOfTime, {now_, now_});
    EXPECT_EQ(holds(20 * kMinute), absence == kMinute);
  }
}

TEST_F(Watching, AnImportWhileBothWereStoppedCounts) {
  own_.past.started_at = now_;
  ++own_.past.blocks;
  PastWatch(engine_).observe(own_, kEndOfTime, {now_, now_});
  EXPECT_FALSE(holds(20 * kMinute));
}

TEST_F(Watching, AQueueToAnotherSketchcarHidesNoSecondWriter) {
  QueueCounts& other = own_.queues["other"] = {.url = "http://other:9095/api/v1/write"};
  for (int round = 0; round < 3; ++round) {
    scrape();
    ++other.attempted;
    write(now_ + 1);
    poll();
  }
  EXPECT_TRUE(is_forwarded());
}

TEST_F(Watching, WhatUpstreamHasLetExpireGoesHereToo) {
  own_.past.oldest_time = kStart + 15 * kMinute;
  poll();
  EXPECT_FALSE(holds(20 * kMinute));
  EXPECT_TRUE(holds(10 * kMinute));
}

TEST_F(Watching, SamplesOutOfOrderAreFetchedUnlessTheyAreSent) {
  for (const Millis sent_from : {kStart, kEndOfTime}) {
    sent_from_ = sent_from;
    ++own_.out_of_order_samples;
    for (const double seconds : {600, 1800}) ++own_.out_of_order_ages[seconds];
    poll();
    EXPECT_EQ(holds(9 * kMinute), sent_from == kStart);
    EXPECT_TRUE(holds(20 * kMinute));
  }
}

}  // namespace
}  // namespace sketchcar
