// Up to when a store beside Prometheus may take its samples for all that there are.

#include "tests/precompute/store_rig.h"

namespace sketchcar::testing {
namespace {

constexpr Millis kScrape = 15 * kSecond;
constexpr Millis kDelivery = Delays{}.delivery;

Plan hours_plan() {
  Plan plan = samples_only_plan();
  for (MetricPlan& metric : plan.metrics) metric.history = 2 * kHour;
  return plan;
}

class CompleteUntil : public ::testing::Test {
 protected:
  CompleteUntil() { pass(10 * kMinute); }

  /// One request with a sample of `metric` for each of three pods.
  void write(const char* metric, Millis time, std::initializer_list<const char*> pods = {"a", "b", "c"}) {
    Dataset request;
    for (const char* pod : pods) request[{{"__name__", metric}, {"pod", pod}}] = {{time, 1}};
    rig_.write(request, kAllTime);
  }

  /// Scrapes `level`, and calls `beside` after each scrape.
  void pass(Millis length, const std::function<void()>& beside = [] {}) {
    for (const Millis end = rig_.now + length; rig_.now < end;) {
      rig_.now += kScrape;
      write("level", rig_.now);
      beside();
      rig_.settle(&upstream_);
    }
  }

  Millis until(const char* metric) const {
    return rig_.store.complete_until(whole_metric(metric)).at(metric);
  }
  Millis behind(const char* metric) const { return rig_.now - until(metric); }

  Dataset upstream_;
  StoreRig rig_{hours_plan(), kVersion3, {.has_upstream = true}};
};

TEST_F(CompleteUntil, TrailsTheStreamAndStopsWithIt) {
  EXPECT_EQ(behind("level"), kDelivery);
  rig_.now += kMinute;
  rig_.store.maintain();
  EXPECT_EQ(behind("level"), kMinute + kDelivery);
  EXPECT_EQ(behind("unheard_of"), kMinute + kDelivery);
}

TEST_F(CompleteUntil, OneSeriesThatRunsAheadMovesNothing) {
  for (const char* metric : {"level", "drift"}) {
    pass(5 * kMinute, [&] { write(metric, rig_.now + 75 * kSecond, {"stray"}); });
    EXPECT_EQ(behind("level"), kDelivery) << metric;
  }
}

TEST_F(CompleteUntil, FollowsASenderWhoseClockIsFast) {
  for (Millis ahead = 0; ahead <= 3 * kMinute; ahead += kScrape) write("level", rig_.now + ahead);
  EXPECT_EQ(behind("level"), kDelivery - 3 * kMinute);
}

TEST_F(CompleteUntil, WaitsForRequestsThatAreSentAgain) {
  rig_.store.expect_retries();
  pass(2 * kScrape);
  EXPECT_EQ(behind("level"), kDelivery + 2 * kScrape);
  pass(kScrape);
  EXPECT_EQ(behind("level"), kDelivery);
}

TEST_F(CompleteUntil, ABackdatedMetricHoldsBackOnlyItselfAndOnlyForAWhile) {
  pass(kMinute, [&] { write("requests", rig_.now - 3 * kMinute); });
  EXPECT_EQ(behind("requests"), kDelivery + 3 * kMinute);
  EXPECT_EQ(behind("level"), kDelivery);
  pass(3 * kHour);
  EXPECT_EQ(behind("requests"), kDelivery);
}

TEST_F(CompleteUntil, ABreakReachesAsFarBackAsSamplesAreDated) {
  rig_.store.restore_backdatings({{"requests", 3 * kMinute}});
  rig_.store.distrust_stream_since(kEndOfTime);
  for (const MetricStatus& metric : rig_.store.metric_statuses()) {
    const Millis lost = rig_.now - metric.samples.ranges().back().last;
    EXPECT_EQ(lost > 3 * kMinute + kDelivery, metric.name == "requests") << metric.name;
  }
}

TEST_F(CompleteUntil, WhatANewQueueNeverSendsIsFetchedOnceItIsAllThere) {
  const Millis started_at = rig_.now;
  rig_.store.note_queue_start(started_at);
  pass(3 * kMinute);
  EXPECT_EQ(until("level"), started_at - 5 * kMinute);
  EXPECT_EQ(until("requests"), started_at - kHour) << "all of it may be backdated";

  upstream_[{{"__name__", "level"}, {"pod", "backdated"}}] = {{started_at - kSecond, 7}};
  pass(3 * kMinute);
  EXPECT_EQ(behind("level"), kDelivery);
  const Result<Answer> answer = rig_.ask(R"(level{pod="backdated"})", {started_at, 1, 1});
  ASSERT_TRUE(answer.ok());
  EXPECT_EQ(answer->matrix.rows(), 1);
}

/// Prometheus has started a new queue, and its count of new series is read after each scrape.
class AfterANewQueue : public CompleteUntil {
 protected:
  AfterANewQueue() { rig_.store.note_queue_start(started_at_); }

  void watch(Millis length) {
    pass(length,
         [this] { rig_.store.note_steady({{created_at_, rig_.now}, rig_.now - 8 * kMinute, head_series_}); });
  }
  bool is_held_back() const { return until("level") <= started_at_ - 5 * kMinute; }

  const Millis started_at_ = rig_.now + 1;
  Millis created_at_ = rig_.now;
  double head_series_ = 3;
};

TEST_F(AfterANewQueue, NothingIsHeldBackWhileAllSeriesGoOnAndNoneIsCreated) {
  watch(30 * kSecond);
  EXPECT_TRUE(is_held_back());
  watch(kMinute);
  EXPECT_EQ(behind("level"), kDelivery);
  EXPECT_EQ(until("requests"), started_at_ - kHour);

  rig_.now += 5 * kSecond;
  EXPECT_TRUE(is_held_back()) << "the count has not been read for too long";
  watch(kScrape);
  EXPECT_FALSE(is_held_back());
  created_at_ = rig_.now;
  watch(kScrape);
  EXPECT_TRUE(is_held_back());
  watch(kMinute);
  EXPECT_FALSE(is_held_back());
}

TEST_F(AfterANewQueue, ASeriesThatHasPausedMayYetGetAnUnsentSample) {
  write("level", started_at_ - 5 * kMinute - kScrape, {"paused"});
  ++head_series_;
  watch(2 * kMinute);
  EXPECT_TRUE(is_held_back());
}

TEST_F(AfterANewQueue, SoMayOneThatIsUnknownHere) {
  ++head_series_;
  watch(2 * kMinute);
  EXPECT_TRUE(is_held_back());
  write("level", started_at_ + 1, {"backdated"});
  watch(kMinute);
  EXPECT_FALSE(is_held_back());
}

TEST_F(AfterANewQueue, AnotherQueueNeedsAnotherRollCall) {
  watch(90 * kSecond);
  ASSERT_FALSE(is_held_back());
  rig_.store.note_queue_start(rig_.now - kMinute);
  EXPECT_TRUE(is_held_back());
}

TEST_F(CompleteUntil, WithNoStreamPollingFindsBackdatedSamples) {
  const auto poll = [&] {
    rig_.now += 2 * kMinute;
    rig_.settle(&upstream_);
  };
  poll();
  EXPECT_EQ(behind("requests"), Delays{}.commit);
  upstream_[{{"__name__", "requests"}}] = {{rig_.now - 20 * kMinute, 7}};
  poll();
  EXPECT_GT(behind("requests"), 20 * kMinute);
  EXPECT_EQ(behind("level"), Delays{}.commit);
}

TEST(WithNoUpstream, OneSeriesThatRunsAheadDoesNotProlongAnswers) {
  StoreRig rig(samples_only_plan());
  for (; rig.now <= kEpoch + 10 * kMinute; rig.now += kScrape) {
    rig.write({{{{"__name__", "level"}}, {{rig.now, 1}}}}, kAllTime);
    rig.write({{{{"__name__", "drift"}}, {{rig.now + 75 * kSecond, 1}}}}, kAllTime);
  }
  const Millis limit = kEpoch + 10 * kMinute + IngestSettings{}.tail_limit;
  EXPECT_TRUE(rig.ask("level", {limit, 1, 1}).ok());
  EXPECT_FALSE(rig.ask("level", {limit + kSecond, 1, 1}).ok());
}

}  // namespace
}  // namespace sketchcar::testing
