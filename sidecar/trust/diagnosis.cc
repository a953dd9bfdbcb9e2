#include "sidecar/trust/diagnosis.h"

#include <algorithm>
#include <cmath>

#include "precompute/leaves.h"
#include "promql/parser/inspect.h"
#include "sidecar/present/reads.h"

namespace sketchcar {
namespace {

/// What adding in another order can change, as a share of the magnitudes added.
constexpr double kRounding = 1e-12;

enum class Standing {
  kIdentical,
  kRounded,  ///< Equal as the promise counts, but not bit for bit.
  kExcused,  ///< Different, though both are right.
  kWrong,
};

struct Finding {
  Standing standing = Standing::kIdentical;
  ExprPtr aggregation;   ///< The innermost that is wrong.
  double magnitude = 0;  ///< The sum of the absolute values that Prometheus has.
};

/// Whether the last bit of an operand can change its value by any amount.
bool can_jump(const Expr& expr) {
  if (const auto* binary = expr.as<Binary>())
    return is_comparison(binary->op) || binary->op == BinaryOp::kModulo;
  return aggregates_with(expr, AggregateOp::kCountValues) ||
         calls(expr, "floor", "ceil", "round", "sgn", "histogram_quantile", "changes", "resets", "rate",
               "irate", "increase", "tan", "acos", "asin", "acosh", "atanh");
}

/// Whether its value can be far smaller than its operands, so that their rounding is all that is left.
bool can_cancel(const Expr& expr) {
  if (const auto* binary = expr.as<Binary>())
    return binary->op == BinaryOp::kAdd || binary->op == BinaryOp::kSubtract;
  return aggregates_with(expr, AggregateOp::kSum, AggregateOp::kAvg, AggregateOp::kStddev,
                         AggregateOp::kStdvar, AggregateOp::kQuantile) ||
         calls(expr, "sum_over_time", "avg_over_time", "stddev_over_time", "stdvar_over_time", "delta",
               "idelta", "deriv", "predict_linear", "ln", "log2", "log10", "sin", "cos");
}

std::vector<double> sorted_numbers(const Matrix& matrix) {
  std::vector<double> numbers;
  for (std::size_t row = 0; row < matrix.rows(); ++row) {
    const Row values = matrix.row(row);
    std::copy_if(values.values.begin(), values.values.end(), std::back_inserter(numbers),
                 [](double value) { return std::isfinite(value); });
  }
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

double magnitude_of(const Matrix& matrix) {
  double total = 0;
  for (const double number : sorted_numbers(matrix)) total += std::abs(number);
  return total;
}

std::size_t count_values(const Matrix& matrix) { return compare_results(matrix, matrix, {}).values; }

bool are_within(const Matrix& ours, const Matrix& theirs, const Leeway& leeway) {
  return compare_results(ours, theirs, leeway).misses == 0;
}

/// There is a tie if a series that was left out has the value of one that was kept.
Standing latitude_of_ranking(const Matrix& inputs, const Matrix& outputs) {
  const std::vector<double> kept = sorted_numbers(outputs);
  std::size_t contenders = 0;
  for (const double input : sorted_numbers(inputs)) {
    const double slack = Leeway{}.relative * std::abs(input);
    const auto nearest = std::lower_bound(kept.begin(), kept.end(), input - slack);
    if (nearest != kept.end() && *nearest <= input + slack) ++contenders;
  }
  const bool keeps_non_finite = count_values(outputs) > kept.size();
  return contenders > kept.size() || keeps_non_finite ? Standing::kExcused : Standing::kIdentical;
}

Standing latitude_of_sum(const Matrix& inputs, const Matrix& outputs) {
  constexpr double kLargestExactInteger = 0x1p53;
  const std::vector<double> terms = sorted_numbers(inputs);
  const double magnitude = magnitude_of(inputs);
  const bool are_whole =
      std::all_of(terms.begin(), terms.end(), [](double term) { return term == std::floor(term); });
  if (terms.empty() || (are_whole && magnitude < kLargestExactInteger)) return Standing::kIdentical;
  const std::vector<double> sums = sorted_numbers(outputs);
  const bool has_small_sum = std::any_of(sums.begin(), sums.end(), [magnitude](double sum) {
    return Leeway{}.relative * std::abs(sum) < kRounding * magnitude;
  });
  return terms.front() < 0 && terms.back() > 0 && has_small_sum ? Standing::kExcused : Standing::kRounded;
}

class Diagnosis {
 public:
  explicit Diagnosis(const References& references) : references_(references) {}

  Result<Finding> explain(const ExprPtr& expr, const Grid& grid, const Matrix& ours,
                          const Matrix& theirs) const {
    if (are_within(ours, theirs, {.relative = 0, .absolute = 0})) return Finding{};
    if (are_within(ours, theirs, {.absolute = 0})) return Finding{Standing::kRounded};
    if (are_within(ours, theirs, {})) return Finding{Standing::kExcused};

    ASSIGN_OR_RETURN(Finding finding, examine_operands(*expr, grid));
    if (finding.standing < Standing::kExcused) {
      ASSIGN_OR_RETURN(const bool is_excused, excuses(*expr, grid, ours, theirs, finding));
      finding.standing = is_excused ? Standing::kExcused : Standing::kWrong;
    }
    const bool is_to_blame = finding.standing == Standing::kWrong && expr->as<Aggregate>() != nullptr;
    if (is_to_blame && !finding.aggregation) finding.aggregation = expr;
    return finding;
  }

 private:
  Result<Finding> examine_operands(const Expr& expr, const Grid& grid) const {
    Finding all;
    for (const ExprPtr& operand : children(expr)) {
      ASSIGN_OR_RETURN(const Finding one, examine(operand, grid));
      if (one.standing == Standing::kWrong) return one;
      all.standing = std::max(all.standing, one.standing);
      all.magnitude += one.magnitude;
    }
    return all;
  }

  Result<Finding> examine(const ExprPtr& expr, const Grid& grid) const {
    if (const auto* subquery = expr->as<Subquery>()) {
      const Grid inner = inner_grid(*subquery, grid);
      return inner.count == 0 ? Finding{} : examine(subquery->inner, inner);
    }
    if (expr->type != ValueType::kVector && expr->type != ValueType::kScalar) return Finding{};
    ASSIGN_OR_RETURN(const Matrix theirs, references_.theirs(expr, grid));
    // A table may outlive the state that it was built from.
    Finding finding{Standing::kRounded};
    if (const Result<Matrix> ours = references_.ours(expr, grid); ours.ok()) {
      ASSIGN_OR_RETURN(finding, explain(expr, grid, *ours, theirs));
    }
    if (finding.standing < Standing::kExcused) {
      ASSIGN_OR_RETURN(const Standing latitude, latitude_within(expr, grid));
      finding.standing = std::max(finding.standing, latitude);
    }
    finding.magnitude = magnitude_of(theirs);
    return finding;
  }

  /// How far Prometheus can differ from itself. It takes series in any order, so a part on which it agrees
  /// now may have come out otherwise inside the whole.
  Result<Standing> latitude_within(const ExprPtr& expr, Grid grid) const {
    if (const auto* subquery = expr->as<Subquery>()) grid = inner_grid(*subquery, grid);
    Standing latitude = Standing::kIdentical;
    if (grid.count == 0) return latitude;
    if (is_ranking(*expr) || aggregates_with(*expr, AggregateOp::kSum, AggregateOp::kAvg)) {
      ASSIGN_OR_RETURN(const Matrix inputs, references_.theirs(expr->as<Aggregate>()->inner, grid));
      ASSIGN_OR_RETURN(const Matrix outputs, references_.theirs(expr, grid));
      latitude = is_ranking(*expr) ? latitude_of_ranking(inputs, outputs) : latitude_of_sum(inputs, outputs);
    }
    for (const ExprPtr& operand : children(*expr)) {
      ASSIGN_OR_RETURN(const Standing below, latitude_within(operand, grid));
      latitude = std::max(latitude, below);
    }
    return latitude;
  }

  Grid inner_grid(const Subquery& subquery, const Grid& outer) const {
    return Grid::multiples(step_of(subquery, references_.dialect),
                           window_span(outer.span(), subquery.shift, subquery.range));
  }

  Result<bool> excuses(const Expr& expr, const Grid& grid, const Matrix& ours, const Matrix& theirs,
                       const Finding& operands) const {
    if (is_ranking(expr)) return is_tie(*expr.as<Aggregate>(), grid, ours, theirs);
    if (can_jump(expr)) return operands.standing == Standing::kRounded;
    if (!can_cancel(expr)) return false;
    ASSIGN_OR_RETURN(const double samples, magnitude_of_samples(expr, grid));
    const double magnitude = operands.magnitude + samples;
    const bool is_square = aggregates_with(expr, AggregateOp::kStdvar) || calls(expr, "stdvar_over_time");
    const double scale = is_square ? std::sqrt(magnitude_of(theirs)) + kRounding * magnitude : 1;
    return are_within(ours, theirs, {.absolute = kRounding * magnitude * scale});
  }

  /// Both sides kept the same values, and each series kept here really has its value.
  Result<bool> is_tie(const Aggregate& ranking, const Grid& grid, const Matrix& ours,
                      const Matrix& theirs) const {
    const auto are_close = [](double a, double b) {
      return std::abs(a - b) <= Leeway{}.relative * std::abs(b);
    };
    const std::vector<double> mine = sorted_numbers(ours);
    const std::vector<double> other = sorted_numbers(theirs);
    if (!std::equal(mine.begin(), mine.end(), other.begin(), other.end(), are_close)) return false;
    ASSIGN_OR_RETURN(const Matrix candidates, references_.theirs(ranking.inner, grid));
    const Difference shared = compare_results(ours, candidates, {.minds_presence = false});
    return shared.misses == 0 && shared.values == count_values(ours);
  }

  /// Of the samples in the windows of a range function; 0 for any other expression.
  Result<double> magnitude_of_samples(const Expr& expr, const Grid& grid) const {
    double total = 0;
    for (const ExprPtr& operand : children(expr)) {
      if (operand->as<RangeSelector>() == nullptr) continue;
      for (const char* extreme : {"min_over_time", "max_over_time"}) {
        ASSIGN_OR_RETURN(const Matrix values, references_.theirs(make_expr(Call{extreme, {operand}}), grid));
        total += magnitude_of(values);
      }
    }
    return total;
  }

  const References& references_;
};

}  // namespace

Result<ExprPtr> find_culprit(const ExprPtr& expr, Millis time, const Matrix& ours, const Matrix& theirs,
                             const References& references) {
  ASSIGN_OR_RETURN(const Finding finding,
                   Diagnosis(references).explain(expr, {.start = time, .count = 1}, ours, theirs));
  if (finding.standing != Standing::kWrong) return ExprPtr();
  return finding.aggregation ? finding.aggregation : expr;
}

}  // namespace sketchcar
