#include <gmock/gmock.h>

#include "optimizer/explain/explanation.h"
#include "precompute/upkeep/replan.h"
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
  void set(std::string_view expr, ResultProfile profile) { results[to_promql(*parsed(expr))] = profile; }

  std::map<std::string, MetricProfile> metrics;
  std::map<std::string, ResultProfile> results;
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

TEST_F(Planner, ACheaperIllegalCandidateLosesToADearerLegalOne) {
  settings.storage.memory_limit_bytes = 16'384 * kMebibyte;
  profiles.metrics["x"] = {200'000, 15 * kSecond};
  add("topk(10, sum by (user) (rate(x[5m])))");
  profiles.set("sum by (user) (rate(x[5m]))", {.groups = 200'000, .l1 = 1e6, .smallest = 0});
  profiles.set(settings.queries[0].expr, {.groups = 10, .smallest = 40'000});
  settings.queries[0].options.target.relative = 0.05;
  const ExplainedQuery legal = first();
  EXPECT_EQ(legal.params.family, Family::kCountMin);

  // Only the legality changes: Count-Min's bound does not hold for negative totals.
  profiles.set("sum by (user) (rate(x[5m]))", {.groups = 200'000, .l1 = 1e6, .smallest = -1});
  const ExplainedQuery illegal = first();
  EXPECT_EQ(illegal.params.family, Family::kExact);
  EXPECT_THAT(rejections_of(illegal), Contains("cms target_not_satisfied"));
  EXPECT_GT(illegal.cost.total({}), legal.cost.total({}));
}

TEST_F(Planner, CountMinLosesOnCostWhenEveryGroupIsReturned) {
  add("sum by (a) (x)").hints = {.groups = 5, .l1 = 1000, .smallest = 100};
  EXPECT_EQ(first().params.family, Family::kExact);
  EXPECT_EQ(first().alternatives.at(0).family, Family::kCountMin);
  EXPECT_EQ(first().profile.l1, 1000);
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
  EXPECT_THAT(rejections_of(query), ElementsAre("ddsketch target_not_satisfied"));
  EXPECT_LE(*query.nodes.back().guarantee.bounds.at(ErrorMetric::kRelative).evaluate(), 0.01);
  EXPECT_LT(run().plan.metrics[0].panes->sketch_alpha, 0.005);

  struct Unsplit final : BudgetAllocator {
    std::vector<BudgetSplit> propose(const AccuracyTarget& target, std::size_t layers) const override {
      return {{"whole", std::vector(layers, target)}};
    }
  };
  options.allocator = std::make_shared<Unsplit>();
  EXPECT_THAT(rejections_of(first()), Contains("ddsketch no_legal_allocation"));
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

TEST_F(Planner, KeepsWholeHistoriesOnlyWhereTheyAreKnownToFit) {
  for (const char* name : {"small", "large", "huge", "unknown"}) add(fmt::format("sum({})", name));
  profiles.metrics = {{"small", {100}}, {"large", {100'000}}};
  const auto retention = [&](const char* name) {
    const Plan plan = run().plan;
    return std::ranges::find(plan.metrics, name, &MetricPlan::name)->sample_retention;
  };
  EXPECT_EQ(retention("small"), kDay + 5 * kMinute);
  EXPECT_EQ(retention("large"), 6 * kHour);
  EXPECT_EQ(retention("unknown"), 6 * kHour);
  profiles.metrics["huge"] = {300'000};
  EXPECT_LT(retention("large"), 2 * kHour);
  settings.storage.sample_retention = kHour;
  EXPECT_EQ(retention("small"), kHour);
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

TEST_F(Planner, WhatDoesNotFitGoesUpstreamLeastValuableFirst) {
  profiles.metrics = {{"a", {50'000}}, {"b", {50'000}}, {"giant", {1e7}}};
  add("sum(giant)").runs_per_minute = 1000;
  add("sum(a)").runs_per_minute = 0.1;
  add("sum(b)");
  settings.storage.memory_limit_bytes = 100 * kMebibyte;
  const Optimized optimized = run();
  EXPECT_EQ(optimized.plan.queries[0].why_forwarded->code, ErrorCode::kTooLarge);
  EXPECT_TRUE(optimized.plan.queries[1].why_forwarded);
  EXPECT_THAT(tables_of(optimized.plan), ElementsAre("sum(b)"));
  EXPECT_EQ(optimized.plan.metrics.size(), 1);
  EXPECT_LE(optimized.explanation->predicted_bytes, 100 * kMebibyte);
  options.disabled = {OptimizerPass::kFitMemory};
  EXPECT_EQ(run().plan.metrics.size(), 3);
}

TEST_F(Planner, LearnedQueriesYieldToConfiguredOnes) {
  profiles.metrics = {{"a", {50'000}}, {"b", {50'000}}};
  add("sum(a)").runs_per_minute = 1000;
  add("sum(b)");
  settings.queries[0].is_learned = true;
  const Plan roomy = run().plan;
  EXPECT_LT(roomy.metrics[0].value, roomy.metrics[1].value);
  settings.storage.memory_limit_bytes = 100 * kMebibyte;
  EXPECT_THAT(tables_of(run().plan), ElementsAre("sum(b)"));
}

TEST_F(Planner, AQueryThatDoesNotFitKeepsOutNoSmallerOne) {
  profiles.metrics = {{"a", {50'000}}, {"b", {50'000}}, {"c", {100}}};
  add("sum(a)").runs_per_minute = 3;
  add("sum(b)");
  add("sum(c)").runs_per_minute = 0.1;
  settings.storage.memory_limit_bytes = 100 * kMebibyte;
  EXPECT_THAT(tables_of(run().plan), ElementsAre("sum(a)", "sum(c)"));
}

TEST_F(Planner, ReplanningKeepsWhatIsStillLegal) {
  add("sum by (a) (x)").options.family = Family::kCountMin;
  add("max(max_over_time(y[5h]))");
  const auto observe = [&](double smallest, Millis interval) {
    profiles.set("sum by (a) (x)", {.groups = 5, .l1 = 1000, .smallest = smallest});
    profiles.metrics["y"] = {1000, interval};
  };
  observe(100, 15 * kSecond);
  const Plan before = run().plan;
  observe(190, 3 * kSecond);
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
  for (int pass = -1; pass <= static_cast<int>(OptimizerPass::kFitMemory); ++pass) {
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

TEST_F(Planner, PredictsMemoryWithinAQuarter) {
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
  add("max by (service) (max_over_time(x[2h]))").options.window = 5 * kMinute;
  profiles.metrics["x"] = {60, 15 * kSecond};
  for (const QuerySettings& query : settings.queries) profiles.set(query.expr, {.groups = 20});
  const Optimized optimized = run();
  StoreRig rig(optimized.plan);
  rig.stream(data, {kEpoch, kEpoch + kLength});
  const StoreStatus status = rig.store.status();
  const auto measured = static_cast<double>(status.total_bytes());
  EXPECT_NEAR(optimized.explanation->predicted_bytes / measured, 1, 0.25)
      << render_text(*optimized.explanation) << status.index_bytes << " " << status.sample_bytes << " "
      << status.pane_bytes << " " << status.table_bytes;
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
