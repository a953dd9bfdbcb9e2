#include "promql/eval/bound.h"

#include <fmt/core.h>

#include <cmath>

#include "promql/functions/statistics.h"

namespace sketchcar {
namespace {

/// A sketch sized for exactly the target must not miss it through the rounding of its interval's ends.
constexpr double kRoundingAllowance = 1 - 1e-10;

/// The most by which `value` can differ from a true value in [low, high], as a share of that true value.
double relative_error(double value, double low, double high) {
  if (!std::isfinite(value) || (low == value && high == value)) return 0;
  if (!std::isfinite(low) || !std::isfinite(high) || (low <= 0 && high >= 0)) return kInfiniteValue;
  return std::max(std::abs((value - low) / low), std::abs((value - high) / high));
}

bool meets(double bound, double target) { return bound * kRoundingAllowance <= target; }

double rounded_up(double bound, double target) {
  if (bound == 0) return 0;
  const double scale = std::pow(10, 2 - std::floor(std::log10(bound)));
  if (!std::isfinite(scale)) return std::min(bound, target);
  return std::min(std::ceil(bound * kRoundingAllowance * scale) / scale, target);
}

std::string percent(double share) { return fmt::format("{:.6g}%", 100 * share); }

}  // namespace

Assessment assess(const Matrix& matrix, const AccuracyTarget& target) {
  if (!meets(matrix.doubt.rank, target.rank) || !meets(matrix.doubt.delta, target.delta)) {
    return {.missed_steps = matrix.steps()};
  }
  double worst = 0;
  std::size_t first_miss = matrix.steps();
  std::size_t last_miss = 0;
  for (std::size_t index = 0; index < matrix.rows() && !matrix.is_exact(); ++index) {
    const Row row = matrix.row(index);
    for (std::size_t step = 0; step < matrix.steps(); ++step) {
      const double error = relative_error(row.values[step], row.low[step], row.high[step]);
      worst = std::max(worst, error);
      if (meets(error, target.relative)) continue;
      first_miss = std::min(first_miss, step);
      last_miss = std::max(last_miss, step);
    }
  }
  if (first_miss < matrix.steps())
    return {.first_miss = first_miss, .missed_steps = last_miss - first_miss + 1};
  return {.guarantee = {.relative = rounded_up(worst, target.relative),
                        .rank = rounded_up(matrix.doubt.rank, target.rank),
                        .delta = rounded_up(matrix.doubt.delta, target.delta)}};
}

std::string describe(const Guarantee& guarantee) {
  std::string words = "Sketchcar: approximate answer. Each value is ";
  if (guarantee.relative > 0) words += "within " + percent(guarantee.relative) + " of ";
  words += guarantee.rank > 0 ? "a true quantile at most " + percent(guarantee.rank) + " away in rank"
                              : "the true value";
  if (guarantee.delta > 0) words += ", except with a chance of at most " + percent(guarantee.delta);
  return words + ".";
}

}  // namespace sketchcar
