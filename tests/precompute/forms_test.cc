// Panes and tables give what the samples would have given, after those are gone.

#include "tests/precompute/store_rig.h"

namespace sketchcar::testing {
namespace {

constexpr Millis kLength = 5 * kHour;
constexpr Millis kEnd = kEpoch + kLength;
constexpr Grid kOnGrid{kEnd - 2 * kHour, 5 * kMinute, 24};

const Dataset& dataset() {
  static const Dataset data = rough_dataset(7, kLength);
  return data;
}

StoreOptions short_samples() { return {.sample_retention = 10 * kMinute}; }

Plan plan_of(bool has_panes, std::initializer_list<std::string_view> tables = {}) {
  Plan plan = samples_only_plan();
  for (MetricPlan& metric : plan.metrics) {
    metric.history = 8 * kHour;
    if (has_panes) metric.panes = {{kMinute, 5 * kMinute, 20 * kMinute}, kAllParts, 0.004};
  }
  for (const std::string_view text : tables) plan.tables.push_back({parsed(text), kMinute, 6 * kHour});
  return plan;
}

void feed(StoreRig& rig) {
  rig.stream(dataset(), {kEpoch, kEnd});
  rig.settle();
  for (const MetricStatus& metric : rig.store.metric_statuses()) {
    ASSERT_FALSE(metric.samples.overlaps({kEpoch + 3 * kHour, kEnd - 30 * kMinute})) << metric.name;
  }
}

TEST(Panes, AnswerAlignedWindowsExactly) {
  for (const Dialect& dialect : {kVersion2, kVersion3}) {
    StoreRig rig(plan_of(true), dialect, short_samples());
    feed(rig);
    for (const char* text :
         {"rate(requests[1h])", "increase(requests[2m])", "irate(requests[7m])", "resets(requests[2h])",
          "changes(requests[31m])", "delta(drift[45m])", "sum_over_time(drift[1h])",
          "avg_over_time(level[3m])", "min_over_time(drift[1h] offset 7m)", "max_over_time(level[90m])",
          "stddev_over_time(level[1h])", "count_over_time(level[5m])", "last_over_time(level[10m])", "level",
          "timestamp(level)"}) {
      EXPECT_TRUE(keeps_its_word(rig.ask(text, kOnGrid), truth(dataset(), text, kOnGrid, dialect)))
          << text << " on " << dialect.version.to_string();
    }
  }
}

TEST(Panes, SketchesStateABoundAndKeepIt) {
  for (const Dialect& dialect : {kVersion2, kVersion3}) {
    StoreRig rig(plan_of(true), dialect, short_samples());
    feed(rig);
    for (const char* text : {"quantile_over_time(0.99, level[1h])", "quantile_over_time(0.1, level[2m])"}) {
      const Result<Answer> answer = rig.ask(text, kOnGrid, 0.01);
      ASSERT_TRUE(keeps_its_word(answer, truth(dataset(), text, kOnGrid, dialect))) << text;
      EXPECT_GT(answer->guarantee.relative, 0);
      EXPECT_FALSE(rig.ask(text, kOnGrid).ok()) << "no exact quantile is to be had from sketches";
    }
  }
}

TEST(Panes, ACutPaneIsBoundedOrDeclined) {
  StoreRig rig(plan_of(true), kVersion3, short_samples());
  feed(rig);
  for (const char* text : {R"(increase(requests{pod=~"p0|p1|p5"}[3h]))", R"(rate(requests{pod="p10"}[3h]))",
                           R"(sum_over_time(level{pod="p1"}[3h]))", R"(avg_over_time(level{pod="p5"}[3h]))",
                           R"(count_over_time(drift{pod="p0"}[3h]))"}) {
    for (const Millis back : {Millis{37'123}, kHour + 31'001}) {
      const Grid instant{kEnd - back, 1, 1};
      const Answer expected = truth(dataset(), text, instant);
      const Result<Answer> bounded = rig.ask(text, instant, 0.05);
      ASSERT_TRUE(keeps_its_word(bounded, expected)) << text;
      EXPECT_GT(bounded->guarantee.relative, 0) << text;
      EXPECT_FALSE(rig.ask(text, instant).ok()) << text;
    }
  }
}

TEST(Panes, NoWindowOffTheGridIsEverWrong) {
  StoreRig rig(plan_of(true), kVersion2, short_samples());
  feed(rig);
  int answered = 0;
  for (const char* function : {"rate(", "irate(", "max_over_time(", "min_over_time(", "last_over_time(",
                               "resets(", "sum_over_time(", "avg_over_time(", "quantile_over_time(0.5, "}) {
    for (int trial = 0; trial < 24; ++trial) {
      const std::string text =
          fmt::format(R"({}{}{{pod="p{}"}}[{}s]))", function, trial % 2 == 0 ? "requests" : "drift",
                      trial % 12, 20 + trial * 311);
      const Grid instant{kEnd - kHour - trial * 171'501, 1, 1};
      const Result<Answer> answer = rig.ask(text, instant, 0.4);
      if (!answer.ok()) continue;
      ++answered;
      EXPECT_TRUE(keeps_its_word(answer, truth(dataset(), text, instant, kVersion2))) << text;
    }
  }
  EXPECT_GT(answered, 60);
}

TEST(Panes, TheLastTwoSamplesSettleAWindowOneScrapeLongerThanItsPanes) {
  StoreRig rig(plan_of(true), kVersion3, short_samples());
  feed(rig);
  const char* text = R"(rate(requests{pod="p5"}[30m15s]))";
  EXPECT_TRUE(keeps_its_word(rig.ask(text, kOnGrid), truth(dataset(), text, kOnGrid)));
}

TEST(Tables, ServeFiltersCoarserGroupsAndCoarserSteps) {
  StoreRig rig(plan_of(false, {"sum by (service, pod) (rate(requests[5m]))", "max without (pod) (level)",
                               "count by (pod) (drift)", "avg by (service) (drift)", "topk(2, level)",
                               "delta(drift[2m] offset -1m)"}),
               kVersion3, short_samples());
  feed(rig);
  for (const char* text :
       {"sum by (service) (rate(requests[5m]))", R"(sum(rate(requests{pod=~"p1.*", service!="s0"}[5m])))",
        R"(max by (service) (level{service="s1"}))", "max without (pod, service) (level)", "count(drift)",
        "group by (pod) (drift)", "group(level)", R"(avg by (service) (drift{service=~"s0|s2"}))",
        "topk(2, level)", R"(delta(drift{pod="p3"}[2m] offset -1m))",
        "max_over_time(sum(rate(requests[5m]))[30m:2m])"}) {
    EXPECT_TRUE(keeps_its_word(rig.ask(text, kOnGrid), truth(dataset(), text, kOnGrid))) << text;
  }
  for (const char* text : {"avg(drift)", R"(max by (service) (level{pod="p1"}))", "max by (pod) (level)",
                           R"(topk(2, level{service="s1"}))", "topk(3, level)", "sum(rate(requests[4m]))"}) {
    EXPECT_FALSE(rig.ask(text, kOnGrid).ok()) << text;
  }
  EXPECT_FALSE(rig.ask("count(drift)", kOnGrid.shifted(7 * kSecond)).ok()) << "one grid never serves another";
}

TEST(Tables, JoinTheSamplesAtTheOpenEdge) {
  StoreRig rig(plan_of(false, {"sum by (service) (level)"}), kVersion3, short_samples());
  feed(rig);
  const Grid grid{kEnd - 2 * kHour, kMinute, 121};
  EXPECT_TRUE(keeps_its_word(rig.ask("sum(level)", grid), truth(dataset(), "sum(level)", grid)));
}

TEST(Tables, OneSketchServesEveryQuantile) {
  Plan plan = plan_of(false);
  plan.tables.push_back(
      {parsed("quantile by (service) (0.5, level)"), kMinute, 6 * kHour, {Family::kDDSketch, 0.005}});
  StoreRig rig(plan, kVersion3, short_samples());
  feed(rig);
  for (const char* text : {"quantile by (service) (0.9, level)", R"(quantile(0.25, level{service!="s1"}))"}) {
    EXPECT_TRUE(keeps_its_word(rig.ask(text, kOnGrid, 0.01), truth(dataset(), text, kOnGrid))) << text;
  }
}

}  // namespace
}  // namespace sketchcar::testing
