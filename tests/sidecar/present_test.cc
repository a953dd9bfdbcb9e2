// Fetching the newest samples: from one moment, and as seldom as is right.

#include "sidecar/present/present.h"

#include <future>
#include <protozero/pbf_reader.hpp>

#include "precompute/catalog/catalog.h"
#include "precompute/writing/late_samples.h"
#include "promql/parser/parser.h"
#include "sidecar/present/head_start.h"
#include "tests/sidecar/support.h"

namespace sketchcar {
namespace {

constexpr Millis kNow = 20'000 * kDay;

/// Also gives the time from which it reads.
Selector selector_in(const std::string& body, Millis& start) {
  std::string message;
  EXPECT_TRUE(snappy::Uncompress(body.data(), body.size(), &message));
  protozero::pbf_reader request(message);
  request.next(1);
  Selector selector;
  protozero::pbf_reader query = request.get_message();
  query.next(1);
  start = query.get_int64();
  while (query.next(3)) {
    protozero::pbf_reader fields = query.get_message();
    fields.next();
    const auto type = static_cast<MatchType>(fields.get_enum());
    fields.next();
    std::string name = fields.get_string();
    fields.next();
    selector.matchers.push_back(*Matcher::create(std::move(name), type, fields.get_string(), {}));
  }
  return selector;
}

/// A store that is complete up to a while ago, beside a Prometheus that scrapes 200 pods.
class Newest : public testing::Test {
 protected:
  Newest() {
    scrape(kNow - kMinute);
    for (store_.maintain(); const std::optional<Repair> repair = store_.begin_repair({}); store_.maintain()) {
      if (repair->metrics.empty()) store_.fill_names({"ready", "wanted"});
      for (const auto& [labels, samples] : upstream_) {
        const Sample& sample = samples.front();
        if (!repair->range.contains(sample.time)) continue;
        EXPECT_TRUE(store_.fill(labels, {{&sample.time, 1}, {&sample.value, 1}}).ok());
      }
      EXPECT_TRUE(store_.finish_repair(true).ok());
    }
    scrape(kNow - 5 * kSecond);
  }

  /// Each scrape raises every gauge by one. The pods are spread over four targets.
  void scrape(Millis time, int pods = 200) {
    ++scrapes_;
    for (int pod = 0; pod < pods; ++pod) {
      const std::string instance = fmt::format("10.0.0.{}:80", pod % 4);
      for (const char* name : {"ready", "wanted"}) {
        upstream_[{{"__name__", name}, {"instance", instance}, {"pod", std::to_string(pod)}}].push_back(
            {time, scrapes_});
      }
      if (pod >= 4) continue;
      upstream_[{{"__name__", "up"}, {"instance", instance}}].push_back({time, 1});
      upstream_[{{"__name__", "scrape_series_added"}, {"instance", instance}}].push_back(
          {time, pod < pods - 200 ? 2.0 : 0.0});
    }
  }

  /// Gives the store all that Prometheus has of the pods below `pods`. A write would also move the time up to
  /// which the store is complete.
  void deliver(int pods) {
    Catalog& catalog = store_.catalog();
    for (const auto& [labels, samples] : upstream_) {
      if (labels.get("pod").empty() || std::stoi(std::string(labels.get("pod"))) >= pods) continue;
      std::unique_lock lock(catalog.mutex);
      MetricHead& head = open_head(*catalog.find(labels.metric_name()));
      lock.unlock();
      SampleBuffer buffer;
      for (const Sample& sample : samples) buffer.push_back(sample);
      LayerSize growth;
      HeadSeries& series = head.find_or_add(labels, growth);
      growth.add(insert_samples(catalog, series, buffer.span()).growth);
      lock.lock();
      note_growth(catalog, head, growth);
    }
  }

  HttpResponse answer(const HttpRequest& request) {
    const std::lock_guard lock(mutex_);
    const Selector selector = selector_in(request.body, read_from_);
    std::string series;
    for (const auto& [labels, samples] : upstream_) {
      if (!selector.matches(labels)) continue;
      std::string encoded;
      for (const auto& [time, value] : samples) encoded += wire::sample(time, value);
      series += wire::series(labels.all(), encoded);
      series_read_ += labels.get("pod").empty() ? 0 : 1;
    }
    selector.matches({{"__name__", "up"}}) ? void(++report_reads_) : after_read_(++reads_);
    return wire::samples_reply(series + more_series_);
  }

  /// The value of a query that gives one, or -1 if it gives none.
  double ask(std::string_view text, Moment since = std::chrono::steady_clock::now()) {
    const Query query{.expr = *parse_query(text), .grid = {kNow, 1, 1}, .is_instant = true};
    Present present(query, store_);
    EXPECT_EQ(message_of(present.fetch(shared_, since, {}, {})), "ok");
    const Result<Answer> answer = evaluate(query, *store_.source({}, &present.tail()), nullptr);
    EXPECT_EQ(message_of(answer), "ok");
    return answer.ok() && answer->matrix.rows() > 0 ? answer->matrix.row(0).values[0] : -1;
  }

  /// The value that a head start gives, or -1 if it gives none in so many tries. A helper may come too late.
  double ask_ahead(std::string_view text, int tries) {
    std::unique_lock lock(store_.catalog().mutex);
    StreamTracker& stream = store_.catalog().stream;
    stream.restore({.front = kNow, .horizon = stream.position().horizon}, kNow);
    lock.unlock();
    const Query query{.expr = *parse_query(text), .grid = {kNow, 1, 1}, .is_instant = true};
    for (; tries > 0; --tries) {
      Present present(query, store_);
      HeadStart head_start(query, store_, present, {});
      EXPECT_EQ(message_of(present.fetch(shared_, std::chrono::steady_clock::now(), {}, {})), "ok");
      if (const std::optional<Answer> answer = head_start.finish()) return answer->matrix.row(0).values[0];
    }
    return -1;
  }

  void forget_scrapes() {
    std::erase_if(upstream_, [](const auto& series) { return series.first.get("pod").empty(); });
  }

  std::mutex mutex_;
  std::map<Labels, std::vector<Sample>> upstream_;
  double scrapes_ = 0;
  int reads_ = 0;  // Other than of the reports on scrapes, like the next.
  int series_read_ = 0;
  int report_reads_ = 0;
  Millis read_from_ = 0;
  std::string more_series_;
  std::function<void(int)> after_read_ = [](int) {};
  Store store_{{.has_upstream = true, .clock = [] { return kNow; }},
               {.metrics = {{"ready", kHour}, {"wanted", kHour}}},
               {}};
  FakeClient client_{[this](const HttpRequest& request) { return answer(request); }};
  SharedReads shared_{client_, std::chrono::hours(1)};
};

TEST_F(Newest, SettledTimesAskNothing) {
  EXPECT_EQ(ask("max(ready offset 30s)"), 1);
  EXPECT_EQ(reads_, 0);
}

TEST_F(Newest, AWindowThatLiesWhollyPastWhatIsCompleteIsRight) {
  scrape(kNow - kSecond, 201);
  EXPECT_EQ(ask("sum(count_over_time(ready[2s]))"), 201);
}

TEST_F(Newest, MetricsWithTheSameFiltersComeInOneRead) {
  EXPECT_EQ(ask(R"(max(ready + wanted) + max(ready{pod="1"}))"), 6);
  EXPECT_EQ(reads_, 1);
}

TEST_F(Newest, AScrapeBetweenTwoReadsDoesNotSetThemAtOdds) {
  for (const int unlucky : {1, 2}) {
    reads_ = 0;
    after_read_ = [&](int read) { read == unlucky ? scrape(kNow - 4 * kSecond + unlucky) : void(); };
    const std::string pod = std::to_string(unlucky);
    EXPECT_EQ(ask(fmt::format(R"(ready{{pod="{0}"}} != wanted{{pod=~"{0}|7"}})", pod)), -1);
  }
}

TEST_F(Newest, TwoReadsAreEnoughWhereTheLargerHasNotChangedSinceAnEarlierPanel) {
  forget_scrapes();
  constexpr std::string_view kJoin = R"(sum(ready{pod!="a"}) - 200 * sum(wanted{pod="1"}))";
  EXPECT_EQ(ask(R"(sum(ready{pod!="a"}))"), 400);
  EXPECT_EQ(ask(kJoin), 0);
  EXPECT_EQ(reads_, 3);
  after_read_ = [&](int read) { read == 4 ? scrape(kNow - kSecond) : void(); };
  EXPECT_EQ(ask(kJoin), 0);
}

TEST_F(Newest, AHeadStartCountsOnlyIfEverySampleHadArrived) {
  if (Helpers::most() == 0) GTEST_SKIP() << "there is one core";
  for (const bool has_scrapes : {true, false}) {
    if (!has_scrapes) forget_scrapes();
    deliver(199);
    EXPECT_EQ(ask_ahead("sum(ready)", 10), -1);
    deliver(200);
    EXPECT_EQ(ask_ahead("sum(ready)", 1000), 200 * scrapes_);
    scrape(kNow - kSecond + (has_scrapes ? 0 : 1));
  }
  deliver(200);
  ++upstream_.begin()->second.back().value;
  EXPECT_EQ(ask_ahead("sum(ready)", 10), -1);
}

TEST_F(Newest, OnlyTheTargetsWhoseScrapesAreOnTheirWayAreRead) {
  deliver(199);
  EXPECT_EQ(ask("sum(ready)"), 400);
  EXPECT_EQ(series_read_, 50);
  deliver(200);
  EXPECT_EQ(ask("sum(wanted)"), 400);
  EXPECT_EQ(series_read_, 50);
}

TEST_F(Newest, ASeriesThatHasJustBegunIsFoundThoughAllOthersHaveArrived) {
  scrape(kNow - kSecond, 201);
  deliver(200);
  EXPECT_EQ(ask("count(ready)"), 201);
  EXPECT_EQ(series_read_, 51);
}

TEST_F(Newest, TargetsThatAreReadLaterAreCutBackToTheSameMoment) {
  after_read_ = [&](int read) { read == 1 ? scrape(kNow - kSecond) : void(); };
  EXPECT_EQ(ask(R"(ready{pod!="a"} != wanted{pod!="b"})"), -1);
  EXPECT_EQ(reads_, 2);
}

TEST_F(Newest, LaterPanelsShareAReadUntilAScrapeComes) {
  EXPECT_EQ(ask("max(ready)"), 2);
  EXPECT_EQ(ask(R"(count(ready{pod!="none"}))"), 200);
  scrape(kNow + kSecond);
  EXPECT_EQ(ask("min(ready)"), 2);
  EXPECT_EQ(reads_, 1) << "that scrape lies after the query";
}

TEST_F(Newest, AScrapeThatWasUnderWayEndsTheSharing) {
  EXPECT_EQ(ask("max(ready)"), 2);
  scrape(kNow - kSecond);
  EXPECT_EQ(ask("max(ready)"), 3);
}

TEST_F(Newest, SeriesThatNoScrapeVouchesForAreReadAgain) {
  const Labels recorded{{"__name__", "ready"}, {"instance", "10.0.0.1:80"}};
  upstream_[recorded] = {{kNow - 3 * kSecond, 10}};
  EXPECT_EQ(ask("max(ready)"), 10);
  upstream_[recorded].push_back({kNow - kSecond, 11});
  EXPECT_EQ(ask("max(ready)"), 11);
}

TEST_F(Newest, ASeriesThatIsPushedNowAndThenAmongScrapedOnesIsNeverMissed) {
  for (const Millis pause : {57 * kSecond, 20 * kMinute}) {
    const char* metric = pause < kMinute ? "wanted" : "ready";
    const Labels pushed{{"__name__", metric}, {"instance", "batch"}, {"pod", "0"}};
    upstream_[pushed] = {{kNow - pause, 1}};
    deliver(200);
    EXPECT_EQ(ask(fmt::format("max({})", metric)), 2);
    upstream_[pushed].push_back({kNow - kSecond, 11});
    EXPECT_EQ(ask(fmt::format("max({})", metric)), 11);
  }
}

TEST_F(Newest, OfManyPushedSeriesOnlyLongWindowsHaveTheirSamplesRead) {
  for (int pod = 0; pod < 2000; ++pod)
    upstream_[{{"__name__", "ready"}, {"pod", "0"}, {"part", std::to_string(pod)}}] = {
        {kNow - 59 * kSecond, 1}};
  deliver(1);
  const Query query{.expr = *parse_query("sum(ready)"), .grid = {kNow, 1, 1}};
  EXPECT_FALSE(Present(query, store_).fetch(shared_, std::chrono::steady_clock::now(), {}, {}).ok());
  EXPECT_EQ(reads_, 0);
  EXPECT_EQ(ask("sum(count_over_time(ready[30m]))"), 2400);
}

TEST_F(Newest, APrometheusThatScrapesNothingIsNotAskedForItsScrapesByEveryPanel) {
  forget_scrapes();
  EXPECT_EQ(ask("max(ready)"), 2);
  scrape(kNow - kSecond);
  EXPECT_EQ(ask("max(ready)"), 3);
  EXPECT_EQ(report_reads_, 1);
}

TEST_F(Newest, AReplyThatRepeatsTheLastOneGivesItsSeriesAndAChangedOneDoesNot) {
  forget_scrapes();
  EXPECT_EQ(ask("sum(ready)"), 400);
  EXPECT_EQ(ask("sum(ready)"), 400);
  upstream_.begin()->second.push_back({kNow - kSecond, 10});
  EXPECT_EQ(ask("sum(ready)"), 408);
  EXPECT_EQ(reads_, 3);
}

TEST_F(Newest, AfterANewQueuePanelsShareWhatIsSettledAndReadTheRestAgain) {
  store_.note_queue_start(kNow - 30 * kSecond);
  EXPECT_EQ(ask("sum(count_over_time(ready[5m]))"), 400);
  EXPECT_LT(read_from_, kNow - kMinute);
  EXPECT_EQ(ask(R"(sum(count_over_time(ready{pod="1"}[1m] offset 30s)))"), 1);
  EXPECT_EQ(reads_, 1);

  scrape(kNow - kSecond, 201);
  EXPECT_EQ(ask("sum(count_over_time(ready[5m]))"), 601);
  EXPECT_EQ(read_from_, store_.complete_until() + 1);
  EXPECT_EQ(ask(R"(sum(count_over_time(ready{pod=~"1|200"}[5m])))"), 4);
}

TEST_F(Newest, AfterANewQueueASeriesThatIsDatedBackEndsThatSharing) {
  store_.note_queue_start(kNow - 30 * kSecond);
  const Labels recorded{{"__name__", "ready"}, {"rule", "late"}};
  upstream_[recorded] = {{kNow - 4 * kMinute, 10}, {kNow - 3 * kMinute, 11}};
  EXPECT_EQ(ask("max(ready)"), 11);
  upstream_[recorded].push_back({kNow - 2 * kMinute, 12});
  EXPECT_EQ(ask("max(ready)"), 12);
}

TEST_F(Newest, ASeriesThatComesInTwoPlacesIsNotTakenForItsLastPiece) {
  const Labels first = upstream_.begin()->first;
  more_series_ = wire::series(first.all(), wire::sample(kNow - kSecond, 3));
  const Query query{.expr = *parse_query(R"(count_over_time(ready{pod=~"0|1"}[1m]))"), .grid = {kNow, 1, 1}};
  EXPECT_EQ(message_of(Present(query, store_).fetch(shared_, std::chrono::steady_clock::now(), {}, {})),
            "upstream sends a series in several places");
}

TEST_F(Newest, PanelsThatAreAskedTogetherShareOneRead) {
  upstream_[{{"__name__", "ready"}, {"pod", "0"}}] = {{kNow - kMinute + 1, 9}};
  deliver(1);
  upstream_[{{"__name__", "ready"}, {"pod", "0"}}].push_back({kNow - 3 * kSecond, 10});
  const Moment opened_at = std::chrono::steady_clock::now();
  std::vector<std::future<double>> panels(6);
  for (auto& panel : panels)
    panel = std::async(std::launch::async, [&] { return ask("max(ready)", opened_at); });
  for (auto& panel : panels) EXPECT_EQ(panel.get(), 10);
  EXPECT_EQ(reads_, 1);
}

}  // namespace
}  // namespace sketchcar
