// What a hub plans, answers, warns of and declines.

#include <gmock/gmock.h>

#include "promql/parser/printer.h"
#include "tests/optimizer/hub_rig.h"

namespace sketchcar::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr Millis kLength = 45 * kMinute;
constexpr const char* kTotal = "sum(sum_over_time(level[10m]))";

/// The rough dataset, with some of the counters also as a histogram's buckets.
Dataset share(std::uint64_t seed) {
  Dataset data = rough_dataset(seed, kLength + kMinute);
  data[Labels{{kNameLabel, "level"}, {"pod", "first"}}] = {{kEpoch, 1}};
  double factor = 0;
  for (const char* bound : {"1", "2", "+Inf"}) {
    ++factor;
    std::vector<Sample>& samples = data[Labels{{kNameLabel, "requests"}, {"le", bound}}];
    for (Millis at = 1; at < kLength + kMinute; at += 15 * kSecond) {
      samples.push_back({kEpoch + at, factor * static_cast<double>(at * static_cast<Millis>(seed))});
    }
  }
  return data;
}

Dataset ones(Millis length = kLength) {
  return made_of(2, length, [](int, int) { return 1; });
}

std::string refusal_of(const Result<Answer>& answer) {
  return answer.ok() ? "answered" : answer.error().message;
}

TEST(HubQueries, DashboardsAreAnsweredInBothDialects) {
  const std::vector<std::string> queries = {
      "level",
      "level{service=\"s1\"} offset 90s",
      "rate(requests[2m])",
      "sum by (service) (rate(requests[2m])) / ignoring (service) group_left sum(rate(requests[2m]))",
      "sum(rate(requests{service=\"s1\"}[1m15s])) / sum(rate(requests[1m15s] offset 5m))",
      "histogram_quantile(0.5, sum by (le) (rate(requests{le!=\"\"}[5m])))",
      "topk(2, sum by (pod) (level))",
      "bottomk(3, drift)",
      "avg by (service) (level)",
      "avg without (pod) (avg_over_time(drift[3m]))",
      "stddev by (service) (level)",
      "count(count by (pod) (level > 20))",
      "max by (cluster) (level) - on (cluster) min by (cluster) (drift)",
      "sum by (service) (level * on (cluster, pod) group_left drift)",
      "max_over_time(sum(rate(requests[2m]))[10m:1m])",
      "sum(max_over_time(rate(requests[2m])[10m:2m]))",
      "quantile by (service) (0.9, level)",
      "quantile_over_time(0.5, level[15m])",
      "sum by (service) (sum_over_time(drift[20m]))",
      "sum(increase(requests[10m])) or vector(0)",
      "time() - timestamp(level)",
      "absent(level{pod=\"none\"})",
      "absent_over_time(level{pod=\"first\"}[25m] offset 1m)",
      "sum by (team) (label_replace(level, \"team\", \"$1\", \"service\", \"s(.)\"))",
      "level / scalar(sum(level))",
      "group by (cluster) (last_over_time(level[2m]))",
  };
  for (const Dialect& dialect : {kVersion2, kVersion3}) {
    for (const std::string& query : queries) {
      Fleet fleet({share(1), share(2)}, {.queries = {query}, .dialect = dialect});
      const std::optional<Error>& why = fleet.planning.queries[0].why_forwarded;
      EXPECT_FALSE(why) << query << ": " << why.value_or(Error()).message;
      fleet.run_until(kEpoch + kLength, 3 * kMinute);
      const Grid grid{kEpoch + 27 * kMinute, kMinute, 19};
      EXPECT_GT(fleet.truth(query, grid).matrix.rows(), 0) << query;
      EXPECT_TRUE(fleet.is_right(query, grid)) << "version " << dialect.version.major;
    }
  }
}

TEST(HubQueries, WhatEdgesCannotComputeIsFlaggedAndCostsNothing) {
  const std::pair<const char*, const char*> cases[] = {
      {"sum(", "parse error"},
      {"sum(level @ 1000)", "under an @"},
      {"count({pod=\"p1\"})", "does not name its metrics"},
      {"quantile_over_time(scalar(sum(drift)), level[5m])", "cannot precompute quantile_over_time of level"},
      {"rate({__name__=~\"level|drift\"}[5m])", "cannot precompute rate"},
  };
  for (const auto& [query, reason] : cases) {
    const Fleet fleet({}, {.queries = {query}});
    EXPECT_THAT(fleet.planning.queries[0].why_forwarded.value_or(Error()).message, HasSubstr(reason))
        << query;
    EXPECT_TRUE(fleet.planning.plan.streams.empty()) << query;
  }
}

TEST(HubQueries, VariantsAreAnsweredOrDeclinedWithAReason) {
  Fleet fleet({share(1), share(2)}, {.queries = {"sum by (service) (rate(requests[2m]))", kTotal}});
  fleet.run_until(kEpoch + kLength, kMinute);
  const Grid grid{kEpoch + 20 * kMinute, 2 * kMinute, 10};
  for (const char* query :
       {"sum(rate(requests{service=~\"s[01]\"}[2m]))", "sum by (cluster) (rate(requests[2m]))",
        "sum by (service) (rate(requests{cluster=\"e1\"}[2m]))", kTotal}) {
    EXPECT_TRUE(fleet.is_right(query, grid));
  }
  EXPECT_TRUE(
      fleet.is_right("sum by (cluster) (sum_over_time(level{cluster!=\"e0\"}[35m]))", fleet.present()));
  EXPECT_EQ(fleet.ask("sum(rate(requests{cluster=\"e2\"}[2m]))", grid)->matrix.rows(), 0);
  for (const char* query : {"sum by (pod) (rate(requests[2m]))", "sum(rate(requests{pod=\"p1\"}[2m]))",
                            "sum(rate(requests[3m]))", "drift"}) {
    EXPECT_THAT(refusal_of(fleet.ask(query, grid)), HasSubstr("queries of its plan")) << query;
  }
  EXPECT_THAT(refusal_of(fleet.ask("sum(rate(requests[2m]))", grid.shifted(1))), HasSubstr("on their steps"));
}

TEST(HubQueries, AnotherLookbackIsDeclinedWhereItWouldMatter) {
  // The samples end two minutes before the time asked for, so a shorter lookback would find none.
  Fleet fleet({ones(20 * kMinute), ones()}, {.queries = {"sum(level)", "timestamp(level)", kTotal}});
  fleet.run_until(kEpoch + kLength, kMinute);
  const Grid grid{kEpoch + 22 * kMinute, kMinute, 1};
  fleet.options.dialect.lookback = kMinute;
  EXPECT_THAT(refusal_of(fleet.ask("sum(level)", grid)), HasSubstr("lookback_delta"));
  EXPECT_THAT(refusal_of(fleet.ask("timestamp(level)", grid)), HasSubstr("lookback_delta"));
  EXPECT_EQ(refusal_of(fleet.ask(kTotal, grid)), "answered");
}

TEST(HubQueries, ASlidingRangeOffTheGridGetsTheCutPaneBound) {
  FleetOptions options{.queries = {"sum(sum_over_time(level[40m]))"}, .epsilon = 0.01};
  options.query.window = 2 * kMinute;
  Fleet fleet({ones(), ones()}, options);
  fleet.run_until(kEpoch + 43 * kMinute + kCheck);
  EXPECT_TRUE(fleet.is_right(options.queries[0], fleet.present()));
  EXPECT_GT(fleet.ask(options.queries[0], fleet.present())->guarantee.relative, 0.01);
  EXPECT_THAT(refusal_of(fleet.ask("sum(sum_over_time(level[4m]))", fleet.present())),
              HasSubstr("start the range on a boundary"));
}

TEST(HubQueries, FromBoundaryGivesTheWindowSoFar) {
  for (const Dialect& dialect : {kVersion2, kVersion3}) {
    Fleet fleet({ones(), ones()}, {.queries = {kTotal}, .epsilon = 0, .dialect = dialect});
    fleet.run_until(kEpoch + 23 * kMinute + kCheck);
    const auto [moved, words] = fleet.hub->from_boundary(parsed(kTotal), fleet.now);
    EXPECT_THAT(words, AllOf(HasSubstr("00:20:00"), HasSubstr("covers 3m5s")));
    const Result<Answer> answer = fleet.ask(to_promql(*moved), fleet.present());
    ASSERT_TRUE(answer.ok()) << answer.error().message;
    EXPECT_EQ(answer->matrix.row(0).values[0], 4 * 37);
    EXPECT_EQ(fleet.hub->from_boundary(moved, fleet.now).second, "");
    EXPECT_EQ(fleet.hub->from_boundary(parsed("rate(drift[1m])"), fleet.now).second, "");
  }
}

TEST(HubQueries, AnAnswerNamesTheEdgesThatItLacksAndWhy) {
  Fleet fleet({ones(), ones(7 * kMinute), ones(), ones()}, {.queries = {"sum(level)"}});
  fleet.hub = fleet.make_hub();
  fleet.sites[3].is_cut_off = true;
  fleet.run_until(kEpoch + 7 * kMinute);
  fleet.sites[2].is_cut_off = true;
  fleet.run_until(kEpoch + 9 * kMinute);
  const Result<Answer> answer = fleet.ask("sum(level)", fleet.present());
  ASSERT_TRUE(answer.ok());
  EXPECT_EQ(answer->matrix.row(0).values[0], 2);
  EXPECT_THAT(answer->warnings,
              ElementsAre(AllOf(HasSubstr("\"e1\""), HasSubstr("alive, but has no samples")),
                          AllOf(HasSubstr("\"e2\""), HasSubstr("last heard at")),
                          AllOf(HasSubstr("\"e3\""), HasSubstr("not been heard from"))));
  std::vector<bool> alive;
  for (const EdgeStatus& status : fleet.hub->edge_statuses()) alive.push_back(status.is_alive);
  EXPECT_THAT(alive, ElementsAre(true, true, false, false));
}

TEST(HubQueries, AQueryPastAStalledEdgesTailCannotReachBackIntoIt) {
  constexpr Millis kInTail = kEpoch + 7 * kMinute;
  Fleet fleet({ones(), ones(7 * kMinute - 15 * kSecond)}, {.queries = {"sum(level)"}});
  fleet.run_until(kInTail + 2 * kMinute);
  const auto sum_before = [](int minutes) {
    return fmt::format("last_over_time(sum(level)[1m:1m] offset {}m)", minutes);
  };
  EXPECT_TRUE(fleet.is_right("sum(level)", {kInTail, 1, 1}));
  EXPECT_TRUE(fleet.is_right(sum_before(4), fleet.present()));
  // Just after its newest sample, and just before, where another shard's samples may be unsent.
  for (const int minutes : {2, 3}) {
    const Result<Answer> answer = fleet.ask(sum_before(minutes), fleet.present());
    ASSERT_TRUE(answer.ok()) << answer.error().message;
    EXPECT_THAT(answer->warnings, ElementsAre(HasSubstr("\"e1\" is missing"))) << minutes;
  }
}

TEST(HubQueries, APartialAnswerIsDeclinedIfPreferred) {
  Fleet fleet({ones(), ones()}, {.queries = {"avg(level)"}, .declines_partial = true});
  fleet.run_until(kEpoch + 7 * kMinute);
  fleet.sites[1].is_cut_off = true;
  fleet.run_until(kEpoch + 9 * kMinute);
  EXPECT_THAT(refusal_of(fleet.ask("avg(level)", fleet.present())), HasSubstr("edge \"e1\" is missing"));
  EXPECT_TRUE(fleet.is_right("avg(level)", {kEpoch + 6 * kMinute, kMinute, 2}));
  fleet.sites[1].is_cut_off = false;
  fleet.exchange();
  EXPECT_TRUE(fleet.is_right("avg(level)", {kEpoch + 6 * kMinute, kMinute, 4}));
}

TEST(HubQueries, ShardsDivideTheQueries) {
  const std::vector<std::string> queries = {"sum(level)", "max(level)"};
  Fleet fleet({ones()}, {.queries = queries});
  fleet.run_until(kEpoch + 8 * kMinute);
  for (std::size_t shard = 0; shard < 2; ++shard) {
    fleet.hub = fleet.make_hub();
    fleet.hub->set_plan(fleet.planning.plan, fleet.planning.share(shard, 2));
    for (const std::string& frame : fleet.sites[0].sent) fleet.hub->receive(frame, Hub::Route::kBroker);
    EXPECT_TRUE(fleet.is_right(queries[shard], fleet.present()));
    EXPECT_FALSE(fleet.ask(queries[1 - shard], fleet.present()).ok());
  }
}

TEST(HubQueries, ACountMinIsSizedFromTheEdgesProfilesAndThenStands) {
  FleetOptions options{.queries = {"sum by (pod) (sum_over_time(level[10m]))"}};
  options.query.family = Family::kCountMin;
  options.query.step = kWindow;
  Fleet fleet({ones(), ones()}, options);
  EXPECT_EQ(fleet.planning.plan.streams.at(0).sketch.family, Family::kExact);
  fleet.run_until(kEpoch + 12 * kMinute);
  fleet.planning = plan_hub(fleet.settings, kVersion3, fleet.hub->profiles(), &fleet.planning);
  EXPECT_EQ(fleet.planning.plan.streams.at(0).sketch.family, Family::kCountMin);
  fleet.hub->set_plan(fleet.planning.plan);
  fleet.run_until(kEpoch + 22 * kMinute);
  EXPECT_TRUE(fleet.is_right(options.queries[0], {kEpoch + kWindow, kWindow, 2}));
  EXPECT_EQ(plan_hub(fleet.settings, kVersion3, fleet.hub->profiles(), &fleet.planning).plan.id(),
            fleet.planning.plan.id());
}

}  // namespace
}  // namespace sketchcar::testing
