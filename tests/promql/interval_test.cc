// Approximate values may widen an answer's stated bound, but never change its series, order or truth.

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <random>

#include "promql/eval/evaluator.h"
#include "promql/parser/parser.h"
#include "promql/parser/printer.h"
#include "tests/promql/same_value.h"

namespace sketchcar {
namespace {

constexpr AccuracyTarget kTarget{.relative = 0.05, .rank = 0.02, .delta = 0.01};

struct Estimate {
  double truth;
  double value;
  double low;
  double high;
};

/// An estimate as far from the truth as a sketch with relative error `alpha` may put it, for `lean` of 1 or
/// -1.
Estimate sketched(double truth, double alpha, double lean) {
  const double value = truth * (1 + alpha * lean);
  const double near = value / (1 + alpha);
  const double far = value / (1 - alpha);
  return {truth, value, std::min(near, far), std::max(near, far)};
}

/// Answers any read, and the table of `sum by (pod) (x)`, with what `estimate` gives.
class SketchSource final : public Source {
 public:
  TimeSet readable(const SeriesRead&) override { return TimeSet(kAllTime); }
  Error explain_gap(const SeriesRead&) override { return {ErrorCode::kNotCovered, "no exact values"}; }

  Result<Doubt> read(const SeriesRead& request, Precision precision, RowSink& sink) override {
    const std::string name = request.selector.metric_names()->front();
    if (precision == Precision::kExact) {
      if (!has_exact_values) return explain_gap(request);
      exact_steps += request.windows.ends.count;
    }
    return give(name, request.windows.ends, precision == Precision::kExact || name == "exact", sink);
  }

  TimeSet tabulated(const Expr& expr, const Grid&, Precision precision) override {
    const bool is_held = to_promql(expr) == "sum by (pod) (x)" && precision == Precision::kMayApproximate;
    return is_held ? TimeSet(kAllTime) : TimeSet();
  }
  Result<Matrix> read_table(const Expr&, const Grid& grid, Precision) override {
    Matrix table(grid.count);
    table.doubt = give("x", grid, false, table);
    for (std::size_t row = 0; row < table.rows(); ++row)
      table.set_labels(row, table.labels(row).without_name());
    return table;
  }

  /// By default, pods of 100, 102 and 200, each known within 2%.
  std::function<Estimate(char metric, int pod, Millis time)> estimate = [](char, int pod, Millis) {
    return sketched(pod == 2 ? 200 : 100 + 2 * pod, 0.02, pod == 0 ? 1 : -1);
  };
  Doubt doubt;
  bool has_exact_values = true;
  std::size_t exact_steps = 0;

 private:
  Doubt give(const std::string& name, const Grid& grid, bool is_exact, RowSink& sink) const {
    for (int pod = 0; pod < 3; ++pod) {
      std::vector<double> values;
      std::vector<double> low;
      std::vector<double> high;
      for (std::size_t step = 0; step < grid.count; ++step) {
        const Estimate point = estimate(name[0], pod, grid.at(step));
        values.push_back(is_exact ? point.truth : point.value);
        if (is_exact) continue;
        low.push_back(point.low);
        high.push_back(point.high);
      }
      sink.accept({{kNameLabel, name}, {"pod", std::to_string(pod)}}, {values, low, high});
    }
    return is_exact ? Doubt{} : doubt;
  }
};

Query query_of(std::string_view text, AccuracyTarget target = kTarget, std::size_t steps = 1) {
  return {.expr = *parse_query(text),
          .grid = {kHour, kMinute, steps},
          .is_instant = steps == 1,
          .target = target};
}

void expect_holds(const Row& row, std::size_t step, double truth, double relative) {
  const double value = row.values[step];
  if (row.is_exact() || !std::isfinite(truth)) {
    EXPECT_PRED2(same_value, truth, value);
    return;
  }
  const double slack = 1e-9 * std::abs(truth);
  EXPECT_LE(std::abs(value - truth), relative * std::abs(truth) + slack);
  EXPECT_TRUE(row.low[step] - slack <= truth && truth <= row.high[step] + slack);
}

/// Answers `query`, checks the answer against the exact one, and returns what it states.
Guarantee checked(Query query, SketchSource& source) {
  SketchSource oracle = source;
  const Result<Answer> answer = evaluate(query, source, nullptr);
  const AccuracyTarget target = std::exchange(query.target, {});
  const Result<Answer> truth = evaluate(query, oracle, nullptr);
  if (!answer.ok() || !truth.ok() || answer->matrix.rows() != truth->matrix.rows()) {
    ADD_FAILURE() << "no answer, or the wrong number of series";
    return {};
  }
  EXPECT_TRUE(target.admits(answer->guarantee));
  EXPECT_EQ(answer->infos.size(), answer->guarantee.is_exact() ? 0 : 1);
  for (std::size_t row = 0; row < truth->matrix.rows(); ++row) {
    EXPECT_EQ(answer->matrix.labels(row).to_string(), truth->matrix.labels(row).to_string());
    for (std::size_t step = 0; step < query.grid.count; ++step) {
      expect_holds(answer->matrix.row(row), step, truth->matrix.row(row).values[step],
                   answer->guarantee.relative);
    }
  }
  return answer->guarantee;
}

struct Case {
  const char* query;
  Guarantee stated;
  bool goes_exact = false;
};
constexpr bool kGoesExact = true;

void expect_cases(Doubt doubt, std::initializer_list<Case> cases) {
  for (const auto& [text, stated, goes_exact] : cases) {
    SCOPED_TRACE(text);
    SketchSource source;
    source.doubt = doubt;
    const Guarantee guarantee = checked(query_of(text), source);
    EXPECT_DOUBLE_EQ(guarantee.relative, stated.relative);
    EXPECT_DOUBLE_EQ(guarantee.rank, stated.rank);
    EXPECT_DOUBLE_EQ(guarantee.delta, stated.delta);
    EXPECT_EQ(source.exact_steps > 0, goes_exact);
  }
}

TEST(Intervals, AreCarriedWhereTheyDecideAndReplacedWhereNot) {
  expect_cases({}, {
                       {"x", {0.02}},
                       {"exact", {}},
                       {"sum(x)", {0.02}},
                       {"quantile(0.9, -x)", {0.02}},
                       {"avg_over_time(max(x)[10m:1m])", {0.02}},
                       {"count(x)", {}},
                       {"x * y", {0.0404}},
                       {"x / y", {0.0409}},
                       {"sqrt(x)", {0.0101}},
                       {"x * x * x", {}, kGoesExact},
                       {"x - 99", {}, kGoesExact},
                       {"1 / (x - 101)", {}, kGoesExact},
                       {"sum(sqrt(x * 2))", {0.0101}},
                       {"count(x > 150)", {}},
                       {"count(x > 101)", {}, kGoesExact},
                       {"sum(exact * scalar(max(x)))", {0.02}},
                       {"sum(y and x > 101)", {0.02}, kGoesExact},
                       {"stddev(x)", {}, kGoesExact},
                       {"delta(x[10m:1m])", {}, kGoesExact},
                       {"x > 150", {0.02}},
                       {"x > bool 150", {}},
                       {"x != 150", {0.02}},
                       {"x > 101", {}, kGoesExact},
                       {"x == 200", {}, kGoesExact},
                       {"y and x > 101", {0.02}, kGoesExact},
                       {"topk(1, x)", {0.02}},
                       {"topk(2, x)", {}, kGoesExact},
                       {"bottomk(1, x)", {}, kGoesExact},
                       {"sum(bottomk(2, x))", {0.02}},
                       {"bottomk(2, x)", {}, kGoesExact},
                       {"sort(x)", {}, kGoesExact},
                       {"topk(1, sum by (pod) (x))", {0.02}},
                       {"topk(2, sum by (pod) (x))", {}, kGoesExact},
                   });
}

TEST(Intervals, ChancesOfMissingAddUpOverWhatAValueRestsOn) {
  expect_cases({.delta = 0.002}, {
                                     {"x", {0.02, 0, 0.002}},
                                     {"x + y", {0.02, 0, 0.004}},
                                     {"sum(x)", {0.02, 0, 0.006}},
                                     {"topk(1, x)", {0.02, 0, 0.006}},
                                     {"count(x > 150)", {0, 0, 0.006}},
                                     {"exact and on () x > 150", {0, 0, 0.006}},
                                     {"max_over_time(x[4m:1m])", {0.02, 0, 0.008}},
                                     {"max_over_time(x[6m:1m])", {}, kGoesExact},
                                 });
}

TEST(Intervals, RankErrorSurvivesOnlyInAQuantile) {
  expect_cases({.rank = 0.01}, {
                                   {"x", {0.02, 0.01}},
                                   {"label_join(x * 1000, 'a', '', 'pod')", {0.02, 0.01}},
                                   {"x or y", {0.02, 0.01}},
                                   {"count(x)", {}},
                                   {"x + y", {}, kGoesExact},
                                   {"-x", {}, kGoesExact},
                                   {"count(x * 1000)", {}},
                                   {"count(x > 150)", {}, kGoesExact},
                                   {"max(x)", {}, kGoesExact},
                                   {"x > 150", {}, kGoesExact},
                                   {"topk(1, x)", {}, kGoesExact},
                                   {"max_over_time(x[5m:1m])", {}, kGoesExact},
                               });
}

TEST(Intervals, ASketchSizedForTheTargetMeetsIt) {
  SketchSource source;
  EXPECT_EQ(checked(query_of("sum(x)", {.relative = 0.02}), source).relative, 0.02);
  EXPECT_EQ(source.exact_steps, 0);
}

TEST(Intervals, OnlyTheStepsThatMissAreRedone) {
  SketchSource source;
  source.estimate = [](char, int, Millis time) {
    return sketched(7, time == kHour + 3 * kMinute ? 0.3 : 0.01, 1);
  };
  EXPECT_EQ(checked(query_of("x", kTarget, 10), source).relative, 0.01);
  EXPECT_EQ(source.exact_steps, 1);
}

TEST(Intervals, AreNeverAGuessWhereNoExactValuesAreHeld) {
  SketchSource source;
  source.has_exact_values = false;
  const Result<Answer> answer = evaluate(query_of("x > 101"), source, nullptr);
  ASSERT_FALSE(answer.ok());
  EXPECT_EQ(answer.error().code, ErrorCode::kInexact);
  EXPECT_EQ(answer.error().message,
            "the approximate values held do not decide a comparison, and no exact values");

  const Result<Answer> tight = evaluate(query_of("x", {.relative = 1e-6}), source, nullptr);
  ASSERT_FALSE(tight.ok());
  EXPECT_EQ(tight.error().code, ErrorCode::kInexact);
}

TEST(Intervals, HoldTheTruthOnRandomData) {
  constexpr const char* kQueries[] = {"x + y",
                                      "x - y",
                                      "x * y",
                                      "x / y",
                                      "10 / x",
                                      "abs(x - 20)",
                                      "-x",
                                      "avg(x)",
                                      "max(abs(20 - x))",
                                      "sum(x unless y > 0)",
                                      "min(x * y)",
                                      "ln(x)",
                                      "quantile(0.3, x)",
                                      "x < y",
                                      "20 >= x",
                                      "x > bool y",
                                      "topk(2, x)",
                                      "bottomk(1, x or exact)",
                                      "clamp(x, -5, 30)",
                                      "round(x, 10)",
                                      "scalar(max(x)) * y",
                                      "x unless y > 0",
                                      "sum(x > 0 or exact)",
                                      "x * on () group_left () max(y)",
                                      "sum_over_time(x[3m:1m])",
                                      "quantile_over_time(0.5, (x > 0)[5m:1m])"};
  for (const char* text : kQueries) {
    int approximate_answers = 0;
    for (std::uint64_t seed = 0; seed < 40; ++seed) {
      SCOPED_TRACE(fmt::format("{} with seed {}", text, seed));
      SketchSource source;
      source.estimate = [seed](char metric, int pod, Millis time) {
        std::mt19937_64 random(seed * 1'000'003 + metric * 1009 + pod * 101 + time / kMinute);
        std::uniform_real_distribution<double> unit(-1, 1);
        const double truth = 30 + 60 * unit(random);
        return sketched(truth, 0.05, unit(random));
      };
      const Query query = query_of(text, {.relative = AccuracyTarget::kUnconstrained}, 1 + seed % 3);
      checked(query, source);
      approximate_answers += source.exact_steps == 0 ? 1 : 0;
    }
    EXPECT_GT(approximate_answers, 10) << text;
  }
}

}  // namespace
}  // namespace sketchcar
