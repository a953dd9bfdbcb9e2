// What a hub answers, from calls and from what is pushed.

#include <gmock/gmock.h>

#include "promql/parser/printer.h"
#include "sidecar/hub/boundary.h"
#include "tests/hub/world.h"

namespace sketchcar::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

constexpr Millis kLength = 45 * kMinute;
constexpr Grid kRange{kEpoch + 27 * kMinute, kMinute, 18};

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

constexpr const char* kPanels[] = {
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

TEST(HubQueries, AnyQueryIsAnsweredWithNothingPlanned) {
  const char* const others[] = {
      "sum(level @ 1728001200)",
      "absent(increase(level{pod=\"none\"}[5m]))",
      "count({pod=\"p1\"})",
      "count_values(\"tens\", round(level, 10))",
      "sum by (pod) (level) / on (pod) sum by (pod) (drift)",
      "level{cluster=\"e0\"} - on (pod) level{cluster=\"e1\"}",
      "level unless on (pod) drift{cluster=\"e1\"} > 0",
      "sum by (cluster) (label_replace(level, \"cluster\", \"new-$1\", \"cluster\", \"(e1)\"))",
      "sum by (cluster) (rate(requests{cluster=~\"e1|e7\"}[2m]))",
      "count(count by (pod) (level) and count by (pod) (drift > 0))",
  };
  for (const Dialect& dialect : {kVersion2, kVersion3}) {
    World world({share(1), share(2), share(3)}, {.dialect = dialect});
    world.run_until(kEpoch + kLength, 3 * kMinute);
    for (const auto queries : {std::span<const char* const>(kPanels), std::span<const char* const>(others)}) {
      for (const char* query : queries) {
        EXPECT_GT(world.truth(query, kRange).matrix.rows(), 0) << query;
        EXPECT_TRUE(world.is_right(query, kRange.shifted(123))) << "version " << dialect.version.major;
        EXPECT_TRUE(world.is_right(query, world.present())) << "version " << dialect.version.major;
      }
    }
  }
}

TEST(HubQueries, PlannedQueriesNeedNoEdge) {
  for (const Dialect& dialect : {kVersion2, kVersion3}) {
    for (const char* query : kPanels) {
      WorldOptions options{.queries = {query}, .epsilon = 0, .dialect = dialect};
      World world({share(1), share(2)}, options);
      world.run_until(kEpoch + kLength, 3 * kMinute);
      world.refuse_calls();
      EXPECT_TRUE(world.is_right(query, kRange)) << "version " << dialect.version.major;
    }
  }
}

TEST(HubQueries, RoundedPointsKeepTheirBoundAndAnExactRequestCallsTheEdges) {
  for (const char* query : kPanels) {
    World world({share(1), share(2)}, {.queries = {query}});
    world.run_until(kEpoch + kLength, 3 * kMinute);
    EXPECT_TRUE(world.is_right(query, kRange));
    const Result<Answer> exact = world.ask(query, kRange, /*must_be_exact=*/true);
    EXPECT_TRUE(exact.ok() && exact->guarantee.is_exact() &&
                keeps_its_word(exact, world.truth(query, kRange)))
        << query;
  }
}

TEST(HubQueries, BytesFollowTheAnswerAndNotTheSeries) {
  const auto bytes_for = [](int series) {
    const Dataset data =
        made_of(series, 12 * kMinute, [](int one, int scrape) { return std::sqrt(one + 2) * scrape; });
    World world({data, data}, {});
    world.run_until(kEpoch + 12 * kMinute, 4 * kMinute);
    EXPECT_TRUE(world.is_right("avg by (service) (rate(level[1m]))", {kEpoch + 6 * kMinute, kMinute, 6}));
    return world.answer_bytes();
  };
  EXPECT_LT(bytes_for(400), 2 * bytes_for(4));
}

TEST(HubQueries, AQueryIsPushedFromItsThirdViewUntilItGoesUnasked) {
  constexpr const char* kPanel = "sum by (service) (rate(requests[2m]))";
  World world({share(1), share(2)}, {});
  world.run_until(kEpoch + kLength, 3 * kMinute);
  for (int view = 1; view <= 5; ++view) {
    EXPECT_TRUE(world.is_right(kPanel, kRange));
    EXPECT_EQ(world.edges[0].calls, std::min(view, 3));
    world.exchange();
  }
  EXPECT_GT(world.ask(kPanel, kRange)->guarantee.relative, 0);
  world.run_until(world.now + 2 * kHour, kHour);
  EXPECT_TRUE(world.hub->planning.current()->plan.streams.empty());
}

TEST(HubQueries, AStreamServesNarrowerQueries) {
  World world({share(1), share(2)}, {.queries = {"sum by (service) (rate(requests[2m]))"}});
  world.run_until(kEpoch + kLength, 3 * kMinute);
  world.refuse_calls();
  const Grid grid{kEpoch + 20 * kMinute, 2 * kMinute, 10};
  for (const char* query :
       {"sum(rate(requests{service=~\"s[01]\"}[2m]))", "sum by (cluster) (rate(requests[2m]))",
        "sum by (service) (rate(requests{cluster=\"e1\"}[2m]))"})
    EXPECT_TRUE(world.is_right(query, grid));
  for (const char* query : {"sum by (pod) (rate(requests[2m]))", "sum(rate(requests{pod=\"p1\"}[2m]))",
                            "sum(rate(requests[3m]))"})
    EXPECT_THAT(refusal_of(world.ask(query, grid)), HasSubstr("it takes no calls")) << query;
}

TEST(HubQueries, AVariableMayTakeAnyValue) {
  for (const std::string pattern :
       {"level{{pod=~\"{}\"}} * 2", "abs(drift{{pod=~\"{}\"}})", "sum(rate(requests{{pod=~\"{}\"}}[2m]))"}) {
    World world({share(1), share(2)}, {.queries = {fmt::format(fmt::runtime(pattern), ".*|$pod")}});
    world.run_until(kEpoch + kLength, 3 * kMinute);
    world.refuse_calls();
    EXPECT_TRUE(world.is_right(fmt::format(fmt::runtime(pattern), "p1|p2"), kRange));
  }
}

TEST(HubQueries, FromBoundaryGivesTheWindowSoFar) {
  constexpr const char* kTotal = "sum(sum_over_time(level[10m]))";
  const HttpRequest request{"GET", "/api/v1/query?sketchcar_range_start=boundary"};
  for (const Dialect& dialect : {kVersion2, kVersion3}) {
    WorldOptions options{.queries = {kTotal}, .epsilon = 0, .dialect = dialect};
    options.query.window = kWindow;
    World world({ones(), ones()}, options);
    world.run_until(kEpoch + 23 * kMinute + kCheck);
    world.refuse_calls();
    Query query{.expr = parsed(kTotal), .grid = world.present(), .dialect = dialect};
    query.is_instant = true;
    const HubPlan plan = world.hub->planning.current()->plan;
    EXPECT_THAT(*start_at_boundary(request, plan, query),
                AllOf(HasSubstr("00:20:00"), HasSubstr("covers 3m5s")));
    const Result<Answer> answer = world.ask(to_promql(*query.expr), world.present());
    ASSERT_TRUE(answer.ok()) << answer.error().message;
    EXPECT_EQ(answer->matrix.row(0).values[0], 4 * 37);
    EXPECT_EQ(*start_at_boundary(request, plan, query), "");
  }
}

TEST(HubQueries, ShardsDivideWhatIsPushed) {
  const std::vector<std::string> queries = {"sum(level)", "max(level)"};
  for (std::size_t shard = 0; shard < 2; ++shard) {
    World world({ones()}, {.queries = queries, .hub = {.shard = shard, .shards = 2}});
    world.run_until(kEpoch + 8 * kMinute);
    const Grid grid{kEpoch + 6 * kMinute, kMinute, 2};
    EXPECT_TRUE(world.is_right(queries[shard], grid));
    EXPECT_EQ(world.edges[0].calls, 0);
    EXPECT_TRUE(world.is_right(queries[1 - shard], grid));
    EXPECT_EQ(world.edges[0].calls, 1);
  }
}

}  // namespace

}  // namespace sketchcar::testing
