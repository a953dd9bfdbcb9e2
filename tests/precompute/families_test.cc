// Each family answers real queries from its table, once the samples are gone, or declines.

#include <cmath>
#include <random>

#include "precompute/tables/table_cells.h"
#include "tests/precompute/store_rig.h"

namespace sketchcar::testing {
namespace {

constexpr Millis kLength = 2 * kHour;
constexpr Grid kGrid{kEpoch + 10 * kMinute, 2 * kMinute, 15};
constexpr int kPods = 600;
constexpr AccuracyTarget kTarget{.relative = 0.4, .delta = 0.01};

constexpr SketchParams kKll{.family = Family::kKll, .k = 140, .delta = 0.01};
constexpr SketchParams kHll{.family = Family::kHll, .precision = 9, .delta = 0.01};
constexpr SketchParams kCountMin{.family = Family::kCountMin, .width = 64, .depth = 5};
constexpr SketchParams kCountSketch{.family = Family::kCountSketch, .width = 256, .depth = 5, .delta = 0.01};
constexpr SketchParams kHeavyMin{.family = Family::kCountMin, .width = 1024, .depth = 7, .heavy_keys = 5};
constexpr SketchParams kHeavySketch{
    .family = Family::kCountSketch, .width = 4096, .depth = 9, .heavy_keys = 5, .delta = 0.01};

/// `level` halves from pod to pod among the first eight, and is noise elsewhere. `drift` is negative for one
/// service. Every seventh pod, from the last of those eight, starts late.
const Dataset& dataset() {
  static const Dataset data = [] {
    std::mt19937_64 dice(5);
    std::uniform_real_distribution<double> noise(0.95, 1.05);
    Dataset made;
    for (int pod = 0; pod < kPods; ++pod) {
      const Labels labels{{"pod", fmt::format("p{}", pod)}, {"service", fmt::format("s{}", pod % 3)}};
      std::vector<Sample>& level = made[labels.with(kNameLabel, "level")];
      const Millis start = pod > 0 && pod % 7 == 0 ? 20 * kMinute : 0;
      for (Millis at = start; at < kLength; at += 15 * kSecond) {
        level.push_back({kEpoch + at, (pod < 8 ? std::ldexp(1e4, -pod) : 1) * noise(dice)});
        if (pod < 6)
          made[labels.with(kNameLabel, "drift")].push_back({kEpoch + at, noise(dice) - 2 * (pod % 3 == 0)});
      }
    }
    return made;
  }();
  return data;
}

/// Answers from `tables` alone.
class Tables {
 public:
  Tables(std::initializer_list<std::pair<const char*, SketchParams>> tables)
      : rig_(plan_of(tables), kVersion3, {.sample_retention = 10 * kMinute}) {
    rig_.stream(dataset(), {kEpoch, kEpoch + kLength});
    rig_.settle();
  }

  Result<Answer> ask(std::string_view text, AccuracyTarget target = kTarget, Grid grid = kGrid) const {
    const Query query{.expr = parsed(text), .grid = grid, .is_instant = grid.count == 1, .target = target};
    return evaluate(query, *rig_.store.source(kVersion3), nullptr);
  }

  /// Returns the relative bound that was stated.
  double expect_answer(std::string_view text) const {
    const Result<Answer> answer = ask(text);
    EXPECT_TRUE(keeps_its_word(answer, truth(dataset(), text, kGrid))) << text;
    EXPECT_TRUE(answer.ok() && answer->guarantee.delta > 0) << text;
    EXPECT_FALSE(ask(text, {}).ok()) << text << " is not to be had exactly";
    return answer.ok() ? answer->guarantee.relative : 0;
  }

 private:
  static Plan plan_of(std::initializer_list<std::pair<const char*, SketchParams>> tables) {
    Plan plan = samples_only_plan();
    for (const auto& [text, sketch] : tables)
      plan.tables.push_back({parsed(text), kMinute, 6 * kHour, sketch});
    return plan;
  }

  StoreRig rig_;
};

TEST(Families, TakeOnlyTheirOwnShapes) {
  struct Case {
    SketchParams sketch;
    const char* text;
    bool can_hold;
  };
  constexpr Case kCases[] = {
      {kKll, "quantile without (a) (0.5, x)", true},
      {kKll, "quantile(time(), x)", false},
      {kHll, "count by (a) (group by (a, b) (x))", true},
      {kHll, "count(x)", false},
      {kHll, "count(topk(3, x))", false},
      {kCountMin, "count by (a) (x)", true},
      {kCountMin, "avg by (a) (x)", false},
      {kCountMin, "topk(3, sum by (a) (x))", false},
      {kHeavyMin, "topk(5, sum by (a) (x))", true},
      {kHeavyMin, "topk(6, sum by (a) (x))", false},
      {kHeavyMin, "topk by (b) (3, sum by (a, b) (x))", false},
      {kHeavyMin, "bottomk(3, sum by (a) (x))", false},
      {kHeavySketch, "sum by (a) (x) >= -3", true},
      {kHeavySketch, "sum by (a) (x) > bool 3", false},
      {kHeavySketch, "sum by (a) (x) < 3", false},
  };
  for (const auto& [sketch, text, can_hold] : kCases)
    EXPECT_EQ(family_can_hold(sketch, *parsed(text)), can_hold) << text;
}

TEST(Families, KllStatesRankErrorOnly) {
  const Tables tables{{"quantile by (service) (0.5, level)", kKll}};
  for (const char* grouping : {"by (service)", ""}) {
    const auto text = [&](double phi) { return fmt::format("quantile {} ({}, level)", grouping, phi); };
    const Result<Answer> answer = tables.ask(text(0.7), {.rank = 0.02, .delta = 0.01});
    ASSERT_TRUE(answer.ok()) << answer.error().message;
    EXPECT_EQ(answer->guarantee.relative, 0);
    const Matrix low = truth(dataset(), text(0.7 - answer->guarantee.rank), kGrid).matrix;
    const Matrix high = truth(dataset(), text(0.7 + answer->guarantee.rank), kGrid).matrix;
    ASSERT_EQ(answer->matrix.rows(), low.rows());
    for (std::size_t cell = 0; cell < low.rows() * kGrid.count; ++cell) {
      const auto at = [&](const Matrix& matrix) {
        return matrix.row(cell / kGrid.count).values[cell % kGrid.count];
      };
      EXPECT_TRUE(at(low) <= at(answer->matrix) && at(answer->matrix) <= at(high)) << cell;
    }
    EXPECT_FALSE(keeps_its_word(answer, truth(dataset(), text(0.7), kGrid))) << "the error should show";
    EXPECT_FALSE(tables.ask(text(0.7)).ok()) << "rank error needs the user's consent";
  }
}

TEST(Families, HyperLogLogCountsGroups) {
  const Tables tables{{"count by (service) (group by (service, pod) (level))", kHll}};
  EXPECT_GT(tables.expect_answer("count by (service) (group by (service, pod) (level))"), 0.1);
  EXPECT_GT(tables.expect_answer("count(group by (service, pod) (level))"), 0.1);
  EXPECT_FALSE(tables.ask("sum(group by (service, pod) (level))").ok());
}

TEST(Families, FrequencySketchesNameEveryKey) {
  for (const SketchParams& sketch : {kCountMin, kCountSketch}) {
    SketchParams wide = sketch;
    wide.width *= 16;
    const Tables tables{{"sum by (pod) (level)", wide},
                        {"count by (service) (level)", sketch},
                        {"sum by (service) (drift)", sketch}};
    EXPECT_EQ(tables.expect_answer("count by (service) (level)"), 0) << "so few keys seldom collide";
    EXPECT_GT(tables.expect_answer(R"(sum by (pod) (level{pod=~"p0|p1"}))"), 0);
    EXPECT_FALSE(tables.ask("sum by (pod) (level)").ok()) << "light keys miss the target";
    EXPECT_FALSE(tables.ask("count(level)").ok());
    const char* late = R"(sum by (pod) (level{pod="p7"}))";
    EXPECT_TRUE(keeps_its_word(tables.ask(late, kTarget, kGrid.slice(0, 3)), {})) << "it has yet to start";
    if (sketch.family == Family::kCountSketch) {
      tables.expect_answer("sum by (service) (drift)");
    } else {
      EXPECT_FALSE(tables.ask("sum by (service) (drift)").ok()) << "a sum is negative";
    }
  }
}

TEST(Families, HeavyKeysAreCertifiedOrRefused) {
  for (const SketchParams& sketch : {kHeavyMin, kHeavySketch}) {
    const Tables tables{{"topk(3, sum by (pod) (level))", sketch},
                        {"sum by (pod) (level) > 100", sketch},
                        {"topk(2, count by (pod) (level))", sketch}};
    for (const char* text : {"topk(3, sum by (pod) (level))", "topk(1, sum by (pod) (level))",
                             "sum by (pod) (level) >= 3600", R"(sum by (pod) (level{pod="p1"}))"}) {
      EXPECT_GT(tables.expect_answer(text), 0) << text;
    }
    const Result<Answer> instant = tables.ask("topk(3, sum by (pod) (level))", kTarget, kGrid.slice(4, 1));
    ASSERT_TRUE(instant.ok());
    EXPECT_EQ(instant->matrix.labels(2).get("pod"), "p2");

    const AccuracyTarget any{.relative = AccuracyTarget::kUnconstrained, .delta = 0.01};
    const double second = truth(dataset(), R"(level{pod="p1"})", kGrid).matrix.row(0).values[0];
    const std::pair<std::string, const char*> refused[] = {
        {"topk(2, count by (pod) (level))", "all keys tie"},
        {"topk(4, sum by (pod) (level))", "k is larger than planned"},
        {"sum by (pod) (level) > 100", "more keys pass than are named"},
        {fmt::format("sum by (pod) (level) > {}", second - 1e-9), "an interval holds the threshold"},
        {R"(sum by (pod) (level{pod="none"}))", "absence cannot be told from a light key"},
        {R"(topk(1, sum by (pod) (level{pod!="p0"})))", "a filter changes the ranking"},
        {"sum by (pod) (level)", "most keys have no name"},
    };
    for (const auto& [text, why] : refused) EXPECT_FALSE(tables.ask(text, any).ok()) << why;
  }
}

TEST(Families, ATableOfTopkIsNotTakenForItsTotals) {
  const TablePlan top{parsed("topk(3, sum by (a) (x))")};
  const TablePlan totals{parsed("sum by (a) (x)")};
  const TablePlan threshold{parsed("sum by (a) (x) > 3")};
  for (const TablePlan* table : {&top, &totals, &threshold}) {
    for (const TablePlan* query : {&top, &totals, &threshold}) {
      EXPECT_EQ(view_of(*table, *query->expr).has_value(), table == query);
    }
  }
  EXPECT_FALSE(view_of(threshold, *parsed("sum by (a) (x) > 4")));
}

TEST(Families, CellsSurviveSavingAndAreReplacedWhole) {
  const std::pair<const char*, SketchParams> tables[] = {{"quantile(0.5, level)", kKll},
                                                         {"count(sum by (pod) (level))", kHll},
                                                         {"sum by (pod) (level)", kCountMin},
                                                         {"topk(2, sum by (pod) (level))", kHeavySketch}};
  const Matrix input = truth(dataset(), "sum by (pod) (level)", kGrid).matrix;
  for (const auto& [text, sketch] : tables) {
    const TablePlan plan{parsed(text), kGrid.step, kHour, sketch};
    const TableView view = *view_of(plan, *plan.expr);
    const auto cells = make_cells(plan);
    const auto copy = make_cells(plan);
    cells->write(kGrid, input);
    cells->save([&](const Labels& row, std::int64_t block, std::string_view bytes) {
      EXPECT_FALSE(copy->load(row, block, bytes.substr(0, bytes.size() - 1)).ok());
      EXPECT_TRUE(copy->load(row, block, bytes).ok());
    });
    EXPECT_TRUE(
        keeps_its_word(Answer{.matrix = *copy->read(view, kGrid)}, {.matrix = *cells->read(view, kGrid)}))
        << text;
    EXPECT_GT(copy->read(view, kGrid)->rows(), 0);
    copy->write(kGrid, Matrix(kGrid.count));
    EXPECT_EQ(copy->read(view, kGrid)->rows(), 0) << text;
  }
}

}  // namespace
}  // namespace sketchcar::testing
