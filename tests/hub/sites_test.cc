// Sites that are away, replicas, and sites that cannot be told apart.

#include <gmock/gmock.h>

#include "tests/hub/world.h"

namespace sketchcar::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr Millis kLength = 25 * kMinute;
constexpr Grid kRange{kEpoch + kWindow, kMinute, 14};

/// Rising values for the pods from `first` to `last`, but for the scrapes in `gap`.
Dataset pods(int first, int last, TimeRange gap = {}) {
  Dataset data = made_of(last + 1, kLength, [=](int series, int scrape) {
    const bool is_missed = gap.first <= scrape * kCheck && scrape * kCheck <= gap.last;
    return series >= first && !is_missed ? series + scrape : absent_value();
  });
  // The stream goes on, so the edge does not know of a gap.
  if (!gap.empty()) data[Labels{{kNameLabel, "drift"}}] = pods(0, 0).begin()->second;
  return data;
}

Labels replica(std::string_view name) { return {{"cluster", "a"}, {"prometheus_replica", name}}; }

TEST(HubSites, ASiteThatIsNotSelectedIsNotCalled) {
  World world({pods(0, 2), pods(0, 2)}, {});
  world.run_until(kEpoch + kLength, kMinute);
  world.edges[1].is_reachable = false;
  EXPECT_TRUE(world.is_right("sum(level{cluster=\"e0\"})", kRange));
  EXPECT_TRUE(world.is_right("sum(level{cluster!~\".1\"})", kRange));
  EXPECT_TRUE(world.is_right("sum(level{cluster=\"\"})", kRange));
  EXPECT_THAT(refusal_of(world.ask("sum(level{cluster=\"e1\"})", kRange)),
              HasSubstr("edge \"e1\" is missing"));
}

TEST(HubSites, AnAnswerNamesTheSitesThatItLacksAndWhy) {
  World world({pods(0, 0), pods(0, 0)}, {});
  world.edges.emplace_back("new", Labels(), Dataset(), kVersion3, 0).is_reachable = false;
  world.hub->fleet.list({"e0", "e1", "new"});
  world.run_until(kEpoch + 7 * kMinute);
  world.edges[1].is_reachable = false;
  world.run_until(kEpoch + 9 * kMinute);
  const Result<Answer> answer = world.ask("count(level)", world.present());
  ASSERT_EQ(refusal_of(answer), "answered");
  EXPECT_EQ(answer->matrix.row(0).values[0], 1);
  EXPECT_THAT(answer->warnings, ElementsAre(AllOf(HasSubstr("cluster=\"e1\""), HasSubstr("last heard at")),
                                            AllOf(HasSubstr("\"new\""), HasSubstr("not been heard from"))));
}

TEST(HubSites, ASiteThatLacksOnePartCountsInNone) {
  World world({pods(0, 0), pods(0, 5)}, {.queries = {"count(level)"}});
  world.run_until(kEpoch + kLength, kMinute);
  world.edges[1].is_reachable = false;
  for (const char* query : {"count(level) / count(level > 0)", "count(level > 0) / count(level)"}) {
    const Result<Answer> answer = world.ask(query, kRange);
    ASSERT_EQ(refusal_of(answer), "answered");
    EXPECT_EQ(answer->matrix.row(0).values[0], 1);
    EXPECT_THAT(answer->warnings, ElementsAre(HasSubstr("\"e1\" is missing")));
  }
}

TEST(HubSites, APartialAnswerIsDeclinedIfPreferred) {
  World world({pods(0, 1), pods(0, 1)}, {.queries = {"avg(level)"}, .hub = {.declines_partial = true}});
  world.run_until(kEpoch + 7 * kMinute);
  world.edges[1].is_reachable = false;
  world.run_until(kEpoch + 9 * kMinute);
  EXPECT_THAT(refusal_of(world.ask("avg(level)", world.present())), HasSubstr("edge \"e1\" is missing"));
  EXPECT_TRUE(world.is_right("avg(level)", {kEpoch + 5 * kMinute, kMinute, 2}));
  world.edges[1].is_reachable = true;
  world.exchange();
  EXPECT_TRUE(world.is_right("avg(level)", {kEpoch + 6 * kMinute, kMinute, 4}));
}

TEST(HubSites, ARemovedSiteKeepsWhatItPushedAndIsNotMissedLater) {
  World world({pods(0, 1), pods(0, 1)}, {.queries = {"count(level)"}});
  world.run_until(kEpoch + 12 * kMinute);
  world.hub->fleet.list({"e0"});
  world.run_until(kEpoch + kLength);
  EXPECT_TRUE(world.is_right("count(level)", {kEpoch + 6 * kMinute, kMinute, 6}));
  const Result<Answer> later = world.ask("count(level)", world.present());
  ASSERT_EQ(refusal_of(later), "answered");
  EXPECT_EQ(later->matrix.row(0).values[0], 2);
  EXPECT_TRUE(later->warnings.empty());
  EXPECT_THAT(world.ask("max(level)", kRange)->warnings, ElementsAre(HasSubstr("removed from hub.edges")));
}

TEST(HubSites, ReplicasAreOneSiteAndFillEachOthersGaps) {
  const std::vector<std::string> panels = {"sum(count_over_time(level[1m]))", "level",
                                           "sum by (cluster) (rate(level[1m]))"};
  for (const bool is_planned : {false, true}) {
    World world({pods(0, 2, {11 * kMinute, 13 * kMinute}), pods(0, 2, {20 * kMinute, 22 * kMinute})},
                {.queries = is_planned ? panels : std::vector<std::string>(),
                 .labels = {replica("0"), replica("1")}});
    world.run_until(kEpoch + kLength);
    world.edges[1].data = pods(0, 2);  // For the truth.
    if (is_planned) world.refuse_calls();
    for (const std::string& query : panels) EXPECT_TRUE(world.is_right(query, kRange));
  }
}

TEST(HubSites, AReplicaThatHasStoppedLendsNoOldValueNorAGapUnderAnAnchor) {
  World world({pods(0, 2, {15 * kMinute + 1, 17 * kMinute}), pods(0, 2, {11 * kMinute + 1, 14 * kMinute})},
              {.labels = {replica("0"), replica("1")}});
  world.run_until(kEpoch + kLength);
  world.edges[1].data = pods(0, 2);  // For the truth.
  EXPECT_TRUE(world.is_right("level", kRange));
  EXPECT_TRUE(world.is_right(fmt::format("sum(level @ {})", (kEpoch + 16 * kMinute) / kSecond), kRange));
}

TEST(HubSites, TargetsTellShardsFromReplicasAndNothingCountsTwice) {
  World world({pods(0, 0), pods(0, 0)},
              {.queries = {"count(level)"}, .labels = {replica("0"), replica("1")}});
  const auto sites_with = [&](std::vector<std::uint32_t> first, std::vector<std::uint32_t> second) {
    world.edges[0].targets = std::move(first);
    world.edges[1].targets = std::move(second);
    world.exchange();
    return world.hub->fleet.sites()->sites.size();
  };
  EXPECT_EQ(sites_with({1, 2}, {1, 3}), 2);
  EXPECT_EQ(sites_with({1, 2}, {1, 2, 3, 4, 5}), 1);
  world.run_until(kEpoch + kLength, kMinute);
  world.edges[1].is_reachable = false;
  EXPECT_EQ(sites_with({8, 9}, {}), 1);
  EXPECT_TRUE(world.is_right("count(level)", kRange));

  world.hub->archive.maintain();
  world.restart_hub();
  EXPECT_EQ(sites_with({8, 9}, {}), 2);
  const Result<Answer> answer = world.ask("count(level)", kRange);
  ASSERT_EQ(refusal_of(answer), "answered");
  EXPECT_EQ(answer->matrix.row(0).values[0], 1);
  EXPECT_THAT(answer->warnings, ElementsAre(HasSubstr("\"e1\" is missing")));
}

TEST(HubSites, EitherReplicaMayDie) {
  for (const std::size_t dead : {0, 1}) {
    World world({pods(0, 2), pods(0, 2)}, {.labels = {replica("0"), replica("1")}});
    world.run_until(kEpoch + kLength, kMinute);
    world.edges[dead].is_reachable = false;
    EXPECT_TRUE(world.is_right("sum(level)", kRange));
    world.edges[1 - dead].is_reachable = false;
    EXPECT_THAT(refusal_of(world.ask("sum(level)", kRange)), HasSubstr("like its replica"));
  }
}

TEST(HubSites, SitesWithTheSameLabelsAreSummedOnlyWhileTheirSeriesDiffer) {
  for (const Labels& labels : {Labels(), Labels{{"cluster", "same"}}}) {
    World apart({pods(0, 2), pods(3, 4)}, {.labels = {labels, labels}});
    World overlapping({pods(0, 2), pods(2, 4)}, {.labels = {labels, labels}});
    for (auto& [series, samples] : pods(0, 2)) apart.edges[1].data.erase(series);
    apart.run_until(kEpoch + kLength, kMinute);
    overlapping.run_until(kEpoch + kLength, kMinute);
    for (const char* query :
         {"level", "max_over_time(level[5m])", "sum(level)", "count by (service) (level)", "avg(level)",
          "quantile(0.5, level)", "sum(rate(level[1m]))", "topk(1, sum by (pod) (level))"}) {
      EXPECT_TRUE(apart.is_right(query, kRange));
      EXPECT_THAT(refusal_of(overlapping.ask(query, kRange)), HasSubstr("external labels of its own"))
          << query;
    }
  }
}

TEST(HubSites, ASeriesOwnLabelComesBeforeTheExternalOne) {
  Dataset mixed = pods(0, 1);
  mixed[Labels{{kNameLabel, "level"}, {"cluster", "e1"}, {"pod", "guest"}, {"service", "s0"}}] =
      mixed.begin()->second;
  World world({mixed, pods(0, 1)}, {});
  world.run_until(kEpoch + kLength, kMinute);
  for (const char* query :
       {"level{cluster=\"e1\"}", "level{cluster=\"e0\"}", "count(level{cluster!=\"e1\"})",
        "count(level{cluster!=\"x\"})", "sum by (cluster) (rate(level{cluster=~\"e.\"}[1m]))",
        "level / on (cluster) group_left sum by (cluster) (level)", "topk by (cluster) (5, level)"})
    EXPECT_TRUE(world.is_right(query, kRange));
}

}  // namespace

}  // namespace sketchcar::testing
