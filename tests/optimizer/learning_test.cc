#include <gmock/gmock.h>

#include "optimizer/learning/learner.h"
#include "optimizer/learning/merge_queries.h"
#include "tests/precompute/store_rig.h"

namespace sketchcar::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;

constexpr double kSlow = 500;
constexpr double kQuick = 1;

class Learning : public ::testing::Test {
 protected:
  std::optional<Sighting> sight(const std::string& expr, Grid grid,
                                std::optional<double> took = kSlow) const {
    return sighting_of({parsed(expr), grid, took}, settings, kVersion3, now);
  }
  Grid last_steps(Millis step) const { return {floor_to(now, step) - 9 * step, step, 10}; }
  void ask(const std::string& expr, std::optional<double> took = kSlow, Millis step = kMinute) {
    if (const auto sighting = sight(expr, last_steps(step), took)) learner.observe(*sighting, now);
  }
  void pass(Millis time) {
    for (const Millis end = now + time; now < end;) {
      now += std::max(kSecond, time / 1000);
      plans += learner.review(now) ? 1 : 0;
    }
  }
  void refresh(const std::string& expr, int times = 3, std::optional<double> took = kSlow,
               Millis step = kMinute) {
    for (int i = 0; i < times; ++i) {
      ask(expr, took, step);
      pass(10 * kSecond);
    }
  }
  void restart(Millis downtime = 0) {
    learner = Learner(settings.learn, learner.groups(), now, now + downtime);
    now += downtime;
  }
  std::vector<std::string> learned() const {
    std::vector<std::string> texts;
    for (const QuerySettings& query : learner.queries()) texts.push_back(query.expr);
    return texts;
  }

  Settings settings;
  Millis now = 1000 * kDay;
  Learner learner{settings.learn, {}, 0, now};
  int plans = 0;
};

TEST_F(Learning, TakesThreeCostlyVisits) {
  refresh("sum(cheap)", 20, 99);
  refresh("sum(forwarded_by_request)", 20, std::nullopt);
  for (int i = 0; i < 20; ++i) ask("sum(one_page_load)");
  refresh("sum(x)", 2);
  EXPECT_THAT(learned(), IsEmpty());
  refresh("sum(x)", 1);
  EXPECT_THAT(learned(), ElementsAre("sum(x)"));
  EXPECT_EQ(learner.queries()[0].options.step, kMinute);
  EXPECT_EQ(plans, 1);
}

TEST_F(Learning, WeighsTheTotalOfQueriesThatComeTogether) {
  struct Case {
    const char* why;
    int panels;
    Millis pause;
    std::size_t learned;
  };
  const Case cases[] = {
      {"a dashboard of quick panels", 60, 10, 60},
      {"a small one", 40, 10, 0},
      {"queries that come apart", 60, kSecond, 0},
      {"a steady trickle", 60, 400, 0},
  };
  for (const auto& [why, panels, pause, count] : cases) {
    learner = Learner(settings.learn, {}, now, now);
    for (std::size_t visit = 0; visit < Learner::kVisitsToLearn; ++visit) {
      for (int panel = 0; panel < panels; ++panel, now += pause) ask(fmt::format("sum(m{})", panel), 2);
      pass(10 * kSecond);
    }
    EXPECT_THAT(learned(), SizeIs(count)) << why;
  }
}

TEST_F(Learning, ADashboardCostsOnePlanWhateverItsVariables) {
  for (int view = 0; view < 50; ++view) {
    for (int panel = 0; panel < 20; ++panel)
      ask(fmt::format(R"(sum(m{}{{job="{}"}}) > {})", panel, view, view));
    pass(10 * kSecond);
  }
  EXPECT_THAT(learned(), SizeIs(20));
  EXPECT_EQ(plans, 1);
}

TEST_F(Learning, KeepsAFewVariantsAndReplacesOnlyAnIdleOne) {
  for (int round = 0; round < 5; ++round) {
    for (const int minutes : {1, 2, 3, 4}) refresh(fmt::format("rate(x[{}m])", minutes));
  }
  EXPECT_THAT(learned(), ElementsAre("rate(x[1m])", "rate(x[2m])", "rate(x[3m])"));
  pass(2 * kHour);
  refresh("rate(x[1m])", 1, kQuick);
  refresh("rate(x[4m])");
  EXPECT_THAT(learned(), ElementsAre("rate(x[1m])", "rate(x[3m])", "rate(x[4m])"));
}

TEST_F(Learning, IgnoresWhatNoPlanCouldSpeedUp) {
  for (const char* expr : {"1 + 1", R"(count({job="a"}))", R"(sum({__name__=~"a.+"}))",
                           "max_over_time(x[1y])", "x offset 36d", "x[5m]"}) {
    EXPECT_FALSE(sight(expr, last_steps(kMinute))) << expr;
  }
  EXPECT_FALSE(sight("sum(x)", {now - 3 * kDay, kMinute, 60}).value_or(Sighting()).cost_ms);
  EXPECT_TRUE(sight("max_over_time(x[30d])", last_steps(kMinute)));
}

TEST_F(Learning, CountsOnlyTheTimeSpentWhereTablesReach) {
  EXPECT_EQ(sight("sum(x)", {now - 99 * kHour, kHour, 100}, 1000).value_or(Sighting()).cost_ms, 250);
}

TEST_F(Learning, ChoosesTheGridThatServesTheRequest) {
  struct Case {
    const char* why;
    Grid grid;
    Millis step;
  };
  const Case cases[] = {
      {"aligned", {now - kDay, kHour, 9}, kHour},
      {"half an hour off, as in India", {now - kDay + 30 * kMinute, kHour, 9}, 30 * kMinute},
      {"on no grid", {now - kDay + 1234, kHour, 9}, 0},
      {"finer than the default", {now - kMinute, kSecond, 9}, 0},
      {"one instant", {now, kHour, 1}, 0},
  };
  for (const auto& [why, grid, step] : cases) {
    EXPECT_EQ(sight("sum(x)", grid).value_or(Sighting{.step = -1}).step, step) << why;
  }
}

TEST_F(Learning, AWeeklyDashboardStaysAndAnAbandonedOneGoes) {
  refresh("sum(weekly)");
  refresh("sum(abandoned)");
  for (int week = 0; week < 8; ++week) {
    if (week == 3) plans = 0;
    pass(7 * kDay);
    refresh("sum(weekly)", 3, kQuick);
  }
  EXPECT_THAT(learned(), ElementsAre("sum(weekly)"));
  EXPECT_EQ(plans, 0);
}

TEST_F(Learning, TellsTheOptimizerTheRealRateButSeldom) {
  refresh("sum(x)", 3);
  for (int second = 0; second < 1200; ++second) {
    ask("sum(x)", kQuick);
    pass(kSecond);
  }
  EXPECT_NEAR(learner.queries()[0].runs_per_minute, 60, 5);
  EXPECT_EQ(plans, 2);
}

TEST_F(Learning, AFloodOfOneOffsDisplacesNothing) {
  refresh("sum(learned)");
  refresh("sum(nearly)", 2);
  for (std::size_t i = 0; i < 5 * Learner::kWaitingCapacity; ++i) {
    learner.observe({.text = "x", .shape = std::to_string(i), .cost_ms = kMinute}, ++now);
  }
  EXPECT_EQ(learner.waiting(), Learner::kWaitingCapacity + 1);
  refresh("sum(nearly)", 1);
  EXPECT_THAT(learned(), ElementsAre("sum(learned)", "sum(nearly)"));
}

TEST_F(Learning, WhenFullOnlyAFarBetterQueryGetsIn) {
  settings.learn.max_queries = 2;
  restart();
  refresh("sum(busy)", 50);
  refresh("sum(quiet)");
  refresh("sum(new)", 5);
  EXPECT_THAT(learned(), ElementsAre("sum(busy)", "sum(quiet)"));
  refresh("sum(new)", 2);
  EXPECT_THAT(learned(), ElementsAre("sum(busy)", "sum(new)"));
  settings.learn.max_queries = 1;
  restart();
  EXPECT_THAT(learned(), ElementsAre("sum(busy)"));
}

TEST_F(Learning, DowntimeIsNotDisuse) {
  refresh("sum(x)");
  pass(10 * kDay);
  restart(100 * kDay);
  pass(4 * kDay);
  EXPECT_THAT(learned(), SizeIs(1));
  pass(2 * kDay);
  EXPECT_THAT(learned(), IsEmpty());
}

TEST(MergeQueries, AConfiguredQueryOwnsItsShape) {
  const QueryOptions defaults{.target = {.relative = 0.05}, .step = 20 * kSecond};
  const std::vector<QuerySettings> merged = merge_queries({{.expr = "sum(rate(x[5m]))"}},
                                                          {{.expr = R"(sum(rate(x{a="b"}[1h])))"},
                                                           {.expr = "sum(y)", .options = {.step = 0}},
                                                           {.expr = "sum(z)", .options = {.step = kHour}}},
                                                          defaults);
  ASSERT_THAT(merged, SizeIs(3));
  EXPECT_FALSE(merged[0].is_learned);
  EXPECT_TRUE(merged[1].is_learned);
  EXPECT_EQ(merged[1].options.step, defaults.step);
  EXPECT_EQ(merged[2].options.step, kHour);
  EXPECT_EQ(merged[2].options.target.relative, 0.05);
}

}  // namespace
}  // namespace sketchcar::testing
