#include <gmock/gmock.h>

#include "optimizer/explain/explanation.h"
#include "promql/parser/printer.h"
#include "tests/precompute/store_rig.h"

namespace sketchcar::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::UnorderedElementsAre;

class GivenProfiles final : public Profiles {
 public:
  MetricProfile metric(const std::string& name) override { return metrics[name]; }
  ResultProfile size(const ExprPtr& expr) override { return {.groups = results[to_promql(*expr)].groups}; }
  ResultProfile values(const ExprPtr& expr) override {
    ++value_questions;
    return results[to_promql(*expr)];
  }
  std::optional<double> active_series() const override { return active; }
  Forwarding forwarding() const override { return forwarded; }
  void set(std::string_view expr, ResultProfile profile) { results[to_promql(*parsed(expr))] = profile; }

  std::map<std::string, MetricProfile> metrics;
  std::map<std::string, ResultProfile> results;
  std::optional<double> active;
  Forwarding forwarded;
  int value_questions = 0;
};

class Planner : public ::testing::Test {
 protected:
  QuerySettings& add(const std::string& expr) {
    return settings.queries.emplace_back(QuerySettings{.expr = expr, .options = {.step = kMinute}});
  }
  Optimized run(const Plan* previous = nullptr) {
    return optimize(settings, kVersion3, profiles, previous, options);
  }
  ExplainedQuery first() { return run().explanation->queries.front(); }

  Settings settings;
  GivenProfiles profiles;
  OptimizerOptions options;
};

std::vector<std::string> tables_of(const Plan& plan) {
  std::vector<std::string> texts;
  texts.reserve(plan.tables.size());
  for (const TablePlan& table : plan.tables) texts.push_back(to_promql(*table.expr));
  return texts;
}

std::vector<std::string> rejections_of(const ExplainedQuery& query) {
  std::vector<std::string> texts;
  texts.reserve(query.rejected.size());
  for (const auto& miss : query.rejected)
    texts.push_back(fmt::format("{} {}", name_of(miss.family), name_of(miss.rejection->reason)));
  return texts;
}

TEST_F(Planner, UsesAPinnedFamilyOrSaysWhyNot) {
  struct Case {
    const char* expr;
    Family family;
    AccuracyTarget target;
    const char* rejection = nullptr;
    Hints hints = {.groups = 5, .l1 = 1000, .smallest = 100};
  };
  const AccuracyTarget usual = QueryOptions().target;
  const Case cases[] = {
      {"sum by (a) (x)", Family::kCountMin, usual},
      {"topk(2, sum by (a) (x))", Family::kCountMin, usual},
      {"sum by (a) (x)", Family::kCountSketch, {0.25, 0, 0.01}},
      {"quantile_over_time(0.9, x[1h])", Family::kDDSketch, usual},
      {"quantile(0.5, x)", Family::kKll, {0.01, 0.02, 0.01}},
      {"count(count by (a) (x))", Family::kHll, {0.05, 0, 0.01}},
      {"sum by (a) (x)", Family::kCountMin, usual, "cms missing_input_guarantee", {}},
      {"sum by (a) (x)", Family::kCountMin, usual, "cms target_not_satisfied", {.l1 = 1e9, .smallest = 1}},
      {"sum by (a) (x)", Family::kCountMin, {}, "cms target_not_satisfied"},
      {"sum by (a) (x)", Family::kKll, usual, "kll unsupported_composition"},
      {"rate(sum by (a) (x)[5m:1m])", Family::kCountMin, usual, "cms unsupported_composition"},
      {"quantile(0.5, x)", Family::kKll, usual, "kll target_not_satisfied"},
      {"quantile(0.5, x)", Family::kKll, {0.01, 0.02, 0.001}, "kll no_legal_allocation"},
      {"quantile(0.5, x)", Family::kDDSketch, {1e-5, 0, 0.01}, "ddsketch target_not_satisfied"},
      {"quantile(0.5, x) / quantile(0.5, y)",
       Family::kDDSketch,
       {1e-5, 0, 0.01},
       "ddsketch no_legal_allocation"},
  };
  for (const auto& [expr, family, target, rejection, hints] : cases) {
    SCOPED_TRACE(expr);
    settings.queries = {{.expr = expr, .options = {target, kMinute, {}, family}, .hints = hints}};
    const Optimized optimized = run();
    const ExplainedQuery& query = optimized.explanation->queries.front();
    EXPECT_EQ(query.params.family, rejection ? Family::kExact : family);
    EXPECT_EQ(optimized.warnings.size(), rejection ? 1 : 0);
    if (rejection != nullptr) {
      EXPECT_THAT(rejections_of(query), Contains(rejection));
      continue;
    }
    EXPECT_EQ(optimized.plan.metrics[0].prefers_panes, optimized.plan.tables.empty());
    for (const TablePlan& table : optimized.plan.tables)
      EXPECT_TRUE(table.is_preferred && table.sketch.family == family);
  }
}

TEST_F(Planner, CountMinIsLegalOnlyWithoutNegativeTotals) {
  settings.storage.memory_limit_bytes = 16'384 * kMebibyte;
  profiles.metrics["x"] = {200'000, 15 * kSecond};
  add("topk(10, sum by (user) (rate(x[5m])))");
  profiles.set("sum by (user) (rate(x[5m]))", {.groups = 200'000, .l1 = 1e6, .smallest = 0});
  profiles.set(settings.queries[0].expr, {.groups = 10, .smallest = 40'000});
  settings.queries[0].options.target.relative = 0.05;
  settings.queries[0].options.family = Family::kCountMin;
  EXPECT_EQ(first().params.family, Family::kCountMin);

  profiles.set("sum by (user) (rate(x[5m]))", {.groups = 200'000, .l1 = 1e6, .smallest = -1});
  const ExplainedQuery illegal = first();
  EXPECT_EQ(illegal.params.family, Family::kExact);
  EXPECT_THAT(rejections_of(illegal), Contains("cms target_not_satisfied"));
}

TEST_F(Planner, CountMinLosesOnCostWhenEveryGroupIsReturned) {
  add("sum by (a) (x)").hints = {.groups = 5, .l1 = 1000, .smallest = 100};
  EXPECT_EQ(first().params.family, Family::kExact);
  EXPECT_EQ(first().alternatives.at(0).family, Family::kCountMin);
  EXPECT_EQ(first().profile.l1, 1000);
}

TEST_F(Planner, NoFamilyIsBothLegalAndRejectedAndNoSketchIsLargerForNothing) {
  settings.storage.memory_limit_bytes = 16'384 * kMebibyte;
  profiles.metrics["x"] = {30'000, 15 * kSecond};
  add("topk(10, sum by (user) (rate(x[5m])))");
  profiles.set("sum by (user) (rate(x[5m]))", {.groups = 30'000, .l1 = 1e6, .smallest = 0});
  profiles.set(settings.queries[0].expr, {.groups = 10, .smallest = 10'000});
  const ExplainedQuery query = first();
  ASSERT_THAT(query.alternatives, Not(IsEmpty()));
  for (const ExplainedCandidate& legal : query.alternatives)
    EXPECT_EQ(std::ranges::count(query.rejected, legal.family, &ExplainedCandidate::family), 0);
  EXPECT_LT(query.cost.bytes, 16 * kMebibyte);
}

TEST_F(Planner, NoTargetWarnsAndProfilesNoValues) {
  add("sum by (a) (x)").options = {.target = {AccuracyTarget::kUnconstrained, 0, 0.01},
                                   .family = Family::kCountMin};
  EXPECT_THAT(run().warnings, ElementsAre(HasSubstr("accuracy_sla is 0")));
  EXPECT_EQ(first().params.family, Family::kCountMin);
  EXPECT_EQ(profiles.value_questions, 0);
}

TEST_F(Planner, SplitsTheBudgetBetweenTwoSketches) {
  settings.storage.sample_retention = 20 * kMinute;
  add("quantile_over_time(0.99, x[1h]) / quantile_over_time(0.5, x[1h])");
  const ExplainedQuery query = first();
  EXPECT_THAT(query.split, HasSubstr("shares"));
  EXPECT_THAT(rejections_of(query), IsEmpty());
  EXPECT_LE(*query.nodes.back().guarantee.bounds.at(ErrorMetric::kRelative).evaluate(), 0.01);
  EXPECT_LT(run().plan.metrics[0].panes->sketch_alpha, 0.005);

  struct Unsplit final : BudgetAllocator {
    std::vector<BudgetSplit> propose(const AccuracyTarget& target, std::size_t layers) const override {
      return {{"whole", std::vector(layers, target)}};
    }
  };
  options.allocator = std::make_shared<Unsplit>();
  EXPECT_EQ(first().split, "whole");
  EXPECT_THAT(run().warnings, ElementsAre(HasSubstr("its past comes from upstream")));
}

TEST_F(Planner, QueriesShareOneTable) {
  add(R"(sum by (a) (rate(x{code="500"}[5m])))");
  add(R"(sum by (a) (rate(x{code="404"}[5m])))");
  add("sum(rate(x[5m]))").options.step = 5 * kMinute;
  EXPECT_EQ(run().plan.tables.size(), 3) << "nothing says that a wider table is small";
  profiles.set("sum by (a, code) (rate(x[5m]))", {.groups = 40});
  EXPECT_THAT(tables_of(run().plan), ElementsAre("sum by (a, code) (rate(x[5m]))"));
  options.disabled = {OptimizerPass::kShareTables};
  EXPECT_EQ(run().plan.tables.size(), 2);
  options.disabled = {OptimizerPass::kLiftFilters};
  EXPECT_EQ(run().plan.tables.size(), 3);
  options.disabled = {};
  profiles.set("sum by (a, code) (rate(x[5m]))", {.groups = 40'000});
  EXPECT_EQ(run().plan.tables.size(), 3);
}

TEST_F(Planner, KeepsNoTableThatWouldJoinSeriesWhichPrometheusRejects) {
  const std::string whole = R"(sum by (c) (label_replace(sum by (a) (x), "a", "", "b", "")))";
  const std::string beneath = "sum by (a) (x)";
  add(whole);
  profiles.metrics["x"] = {100'000};
  profiles.set(beneath, {.groups = 1000});
  profiles.set(whole, {.groups = 1});
  const auto tables_under = [&](PrometheusVersion version) {
    return tables_of(optimize(settings, {version}, profiles).plan);
  };
  EXPECT_THAT(tables_under({3, 5}), Contains(whole)) << "with no upstream";
  settings.upstream.emplace();
  EXPECT_THAT(tables_under({2, 49}), Contains(whole));
  EXPECT_THAT(tables_under({2, 50}), ElementsAre(beneath));
  EXPECT_THAT(tables_under({3, 8}), ElementsAre(beneath));
  EXPECT_THAT(tables_under({3, 9}), Contains(whole));
}

TEST_F(Planner, AddsOnlyWhatMakesAQueryMateriallyFaster) {
  struct Case {
    const char* why;
    const char* expr;
    double series;
    std::size_t tables;
    bool has_panes;
  };
  const Case cases[] = {
      {"many series", "sum(rate(x[5m]))", 10'000, 1, false},
      {"a few series", "sum(rate(x[5m]))", 10, 0, false},
      {"no series", "sum(rate(x[5m]))", 0, 0, false},
      {"a few of many", R"(sum(rate(x{pod="a"}[5m])))", 10'000, 0, false},
      {"none of many", R"(sum(rate(x{pod="gone"}[5m])))", 10'000, 0, false},
      {"writing the answer takes the time", "rate(x[5m])", 1000, 0, false},
      {"terms that pay only together", "sum(x) + max(x) + min(x) + count(x)", 10'000, 4, false},
      {"chunks have summaries", "max(max_over_time(x[5h]))", 10'000, 1, false},
      {"a month has many chunks", "sum(increase(x[30d]))", 1000, 1, true},
      {"a quantile has no summary", "quantile_over_time(0.9, x[1d])", 500, 1, true},
      {"a short quantile", "max(quantile_over_time(0.9, x[2m]))", 500, 1, false},
      {"no metric is named", R"(count(quantile_over_time(0.9, {job="a"}[1d])))", 10'000, 0, false},
  };
  profiles.set(R"(x{pod="a"})", {.groups = 5});
  profiles.set(R"(x{pod="gone"})", {.groups = 0});
  for (const auto& [why, expr, series, tables, has_panes] : cases) {
    settings.queries.clear();
    add(expr);
    profiles.metrics["x"] = {series, 15 * kSecond};
    const Plan plan = run().plan;
    EXPECT_FALSE(plan.queries[0].why_forwarded) << why;
    EXPECT_EQ(plan.tables.size(), tables) << why;
    EXPECT_EQ(!plan.metrics.empty() && plan.metrics[0].panes, has_panes) << why;
  }
}

TEST_F(Planner, HintsStandInForAMetricWithNoSeries) {
  profiles.metrics["x"] = {0};
  add("sum by (a) (x)");
  EXPECT_EQ(run().explanation->memory.total_bytes(), 0);
  settings.queries[0].hints.groups = 5;
  EXPECT_EQ(run().explanation->tables.at(0).rows.count, 5);
}

TEST_F(Planner, WhatTheStreamDoesNotCarryGetsNoState) {
  for (const char* expr : {"sum(increase(x[30d]))", "sum(x) / sum(y)", R"(count({job="a"}))"}) add(expr);
  profiles.forwarded = {.why_unnamed = "unnamed", .by_metric = {{"x", "dropped"}}};
  const Optimized some = run();
  EXPECT_EQ(some.explanation->queries[0].why_forwarded, "x: dropped");
  EXPECT_THAT(some.explanation->queries[1].why_partly, ElementsAre("x: dropped"));
  EXPECT_EQ(some.explanation->queries[2].why_forwarded, "unnamed");
  EXPECT_THAT(tables_of(some.plan), Not(Contains(HasSubstr("(x"))));
  EXPECT_FALSE(some.plan.metrics.at(0).panes);

  profiles.forwarded = {.why_all = "another product"};
  const Optimized all = run();
  for (const ExplainedQuery& query : all.explanation->queries)
    EXPECT_EQ(query.why_forwarded, "another product");
  EXPECT_THAT(all.plan.tables, IsEmpty());
}

TEST_F(Planner, ListsTheMetricsThatQueriesName) {
  for (const char* expr : {"sum(rate(y[1h]))", "x", R"(count({job="a"}))", "sum(z"}) add(expr);
  const Plan plan = run().plan;
  ASSERT_EQ(plan.metrics.size(), 2);
  EXPECT_EQ(plan.metrics[0].name, "x");
  EXPECT_EQ(plan.metrics[1].history, kDay + kHour);
}

TEST_F(Planner, StateStandsInForCappedSamplesHoweverFewTheSeries) {
  add("avg_over_time(x[1h])");
  profiles.metrics["x"] = {1, 15 * kSecond};
  EXPECT_FALSE(run().plan.metrics[0].panes);
  settings.storage.sample_retention = 20 * kMinute;
  EXPECT_TRUE(run().plan.metrics[0].panes);
  EXPECT_THAT(first().why_partly, IsEmpty());
}

TEST_F(Planner, LongWindowsGetRollUpsAndSubqueriesGetTables) {
  add("max_over_time(x[14d])");
  add("max_over_time(sum(rate(y[5m]))[7d:5m])");
  const Plan plan = run().plan;
  EXPECT_GE(plan.metrics[0].panes->lengths.back(), kDay);
  const auto inner = std::ranges::find(plan.tables, 5 * kMinute, &TablePlan::step);
  ASSERT_NE(inner, plan.tables.end());
  EXPECT_EQ(to_promql(*inner->expr), "sum(rate(y[5m]))");
  EXPECT_EQ(inner->history, 8 * kDay);
}

class TightPlanner : public Planner {
 protected:
  TightPlanner() { settings.storage.memory_limit_bytes = 40 * kMebibyte; }

  /// Its table takes about 13 KiB for each group.
  QuerySettings& add_sum(const std::string& metric, double groups) {
    QuerySettings& query = add(fmt::format("sum by (g) ({})", metric));
    profiles.metrics[metric] = {100 * groups};
    profiles.set(query.expr, {.groups = groups});
    return query;
  }
};

TEST_F(TightPlanner, WhatDoesNotFitLosesItsTableAndStaysLocal) {
  add_sum("giant", 1e5).runs_per_minute = 1000;
  add_sum("a", 1000);
  add_sum("b", 1000).runs_per_minute = 3;
  add_sum("small", 10).runs_per_minute = 0.1;
  const Optimized optimized = run();
  for (const PlannedQuery& query : optimized.plan.queries) EXPECT_FALSE(query.why_forwarded);
  EXPECT_THAT(tables_of(optimized.plan), ElementsAre("sum by (g) (b)", "sum by (g) (small)"));
  EXPECT_THAT(optimized.warnings, ElementsAre(HasSubstr("no room"), HasSubstr("no room")));
  EXPECT_LE(optimized.explanation->memory.table_bytes, 20 * kMebibyte);
  options.disabled = {OptimizerPass::kFitTables};
  EXPECT_EQ(run().plan.tables.size(), 4);
}

TEST_F(TightPlanner, LearnedQueriesYieldToConfiguredOnes) {
  add_sum("a", 1000).runs_per_minute = 1000;
  add_sum("b", 1000);
  settings.queries[0].is_learned = true;
  EXPECT_THAT(tables_of(run().plan), ElementsAre("sum by (g) (b)"));
}

TEST_F(TightPlanner, ASmallTableStandsInForALargeOneBeneathIt) {
  add_sum("x", 1e5).expr = "max(sum by (g) (x))";
  EXPECT_THAT(tables_of(run().plan), ElementsAre("max(sum by (g) (x))"));
}

TEST_F(TightPlanner, WithNoUpstreamWhatIsStillReadStays) {
  add_sum("x", 10);
  add("avg_over_time(y[1h])").options.window = 5 * kMinute;
  add("sum(z)");
  const Plan before = run().plan;
  ASSERT_TRUE(before.metrics[1].panes);
  settings.queries.pop_back();
  settings.queries[1].options.window.reset();
  add("max_over_time(y[30d])");
  for (const double groups : {0.0, 1.0, 1e6}) {
    SCOPED_TRACE(groups);
    profiles.metrics = {{"x", {groups}}, {"y", {groups}}};
    profiles.set("sum by (g) (x)", {.groups = groups});
    const Plan after = run(&before).plan;
    EXPECT_EQ(table_identity(after.tables.at(0)), table_identity(before.tables[0]));
    EXPECT_EQ(after.tables[0].history, before.tables[0].history);
    EXPECT_THAT(tables_of(after), Not(Contains("sum(z)")));
    EXPECT_EQ(after.metrics[1].panes, before.metrics[1].panes);
  }
  EXPECT_THAT(run(&before).warnings, Contains(HasSubstr("only copy")));
  settings.upstream.emplace();
  EXPECT_THAT(run(&before).plan.tables, IsEmpty());
}

TEST_F(Planner, ReplanningKeepsWhatIsStillLegal) {
  settings.upstream.emplace();
  add("sum by (a) (x)").options.family = Family::kCountMin;
  add("max(quantile_over_time(0.9, y[5h]))").is_instant = true;
  const auto observe = [&](double smallest, Millis interval) {
    profiles.set("sum by (a) (x)", {.groups = 5, .l1 = 1000, .smallest = smallest});
    profiles.metrics["y"] = {1000, interval};
  };
  observe(100, 15 * kSecond);
  const Plan before = run().plan;
  observe(190, 4 * kSecond);
  ASSERT_NE(run().plan.tables[0].sketch, before.tables[0].sketch);
  ASSERT_NE(run().plan.metrics[1].panes, before.metrics[1].panes);
  EXPECT_EQ(table_identity(run(&before).plan.tables[0]), table_identity(before.tables[0]));
  EXPECT_EQ(run(&before).plan.metrics[1].panes, before.metrics[1].panes);
  observe(10, 15 * kSecond);
  EXPECT_GT(run(&before).plan.tables[0].sketch.width, before.tables[0].sketch.width);
}

TEST_F(Planner, AnswersAreRightWithAnyPassOffAndLocalWithShortSamples) {
  for (const char* expr :
       {R"(sum by (service) (rate(requests{pod!="p1"}[5m])))", "avg_over_time(level[1h])",
        "max by (service) (quantile_over_time(0.9, level[30m]))", "sum(increase(requests[1h]))",
        "max_over_time(sum(level)[30m:1m])", "topk(2, sum by (pod) (drift))"}) {
    add(expr);
  }
  const Dataset data = rough_dataset(1, 2 * kHour);
  const Grid grid = Grid::multiples(kMinute, {kEpoch + 70 * kMinute, kEpoch + 110 * kMinute});
  for (int pass = -1; pass <= static_cast<int>(OptimizerPass::kFitTables); ++pass) {
    settings.storage.sample_retention = pass < 0 ? std::optional(20 * kMinute) : std::nullopt;
    if (pass >= 0) options.disabled = {static_cast<OptimizerPass>(pass)};
    StoreRig rig(run().plan);
    rig.stream(data, {kEpoch, kEpoch + 2 * kHour});
    for (const QuerySettings& query : settings.queries) {
      EXPECT_TRUE(keeps_its_word(rig.ask(query.expr, grid, 0.01), truth(data, query.expr, grid)))
          << query.expr << " without pass " << pass;
    }
  }
}

TEST_F(Planner, MemoryIsTheHeadAndTheTables) {
  add("sum(x)");
  profiles.metrics["x"] = {10'000};
  profiles.active = 400'000;
  const PredictedMemory memory = run().explanation->memory;
  EXPECT_EQ(memory.head_bytes, 400'000 * options.units.head_series_bytes);
  EXPECT_LT(memory.table_bytes, kMebibyte);
  EXPECT_EQ(memory.assumed_bytes(), 0);
}

TEST_F(Planner, PredictsTablesWithinAQuarter) {
  constexpr Millis kLength = 9 * kHour;
  Dataset data;
  for (int pod = 0; pod < 60; ++pod) {
    auto& samples = data[Labels{
        {kNameLabel, "x"}, {"pod", fmt::format("pod-{}", pod)}, {"service", fmt::format("s{}", pod % 20)}}];
    for (Millis at = pod; at < kLength; at += 15 * kSecond)
      samples.push_back({kEpoch + at, static_cast<double>(at * at % 4093)});
  }
  settings.storage.retention = 6 * kHour;
  add("sum by (service) (rate(x[5m]))");
  add("avg by (service) (x)");
  profiles.metrics["x"] = {6000, 15 * kSecond};  // With only 60, tables would not be worth having.
  for (const QuerySettings& query : settings.queries) profiles.set(query.expr, {.groups = 20});
  const Optimized optimized = run();
  StoreRig rig(optimized.plan);
  rig.stream(data, {kEpoch, kEpoch + kLength});
  const auto measured = static_cast<double>(rig.store.status().table_bytes);
  EXPECT_NEAR(optimized.explanation->memory.table_bytes / measured, 1, 0.25)
      << render_text(*optimized.explanation) << measured;
}

TEST_F(Planner, ExplainsOneQueryInEachFormat) {
  add("sum(other)");
  add(R"(sum by (a) (x{b="c"}))").hints = {.l1 = 1e9, .smallest = 1};
  add("sum(");
  const auto one = [&](std::string_view query) {
    return explain_query(query, settings, kVersion3, profiles, nullptr);
  };
  const Explanation planned = **one(R"(sum(x{b="c"}) by (a))");
  EXPECT_THAT(planned.queries.at(0).warnings, IsEmpty());
  EXPECT_THAT(render_text(planned), HasSubstr("cms width=1048576 depth=5: target_not_satisfied"));
  EXPECT_THAT(render_text(planned), Not(HasSubstr("other")));
  EXPECT_THAT(render_json(planned), HasSubstr(R"("reason": "target_not_satisfied")"));
  EXPECT_THAT(render_dot(planned), HasSubstr(R"(x{b=\"c\"})"));
  EXPECT_THAT((*one("max(z)"))->queries.at(0).warnings, UnorderedElementsAre(HasSubstr("not planned")));
  EXPECT_FALSE(one("sum(").ok());
  EXPECT_THAT(render_text(*run().explanation), HasSubstr("forwarded"));
}

}  // namespace
}  // namespace sketchcar::testing
