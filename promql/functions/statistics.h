#pragma once

#include <limits>
#include <optional>
#include <span>

#include "promql/model/compensated_sum.h"
#include "promql/model/dialect.h"

namespace sketchcar {

constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfiniteValue = std::numeric_limits<double>::infinity();

/// The mean of `count` values with a finite sum, rounded as nearly as can be to what `dialect` gives.
double mean_of(const CompensatedSum& sum, double count, const Dialect& dialect);

/// What every quantile function returns for a `phi` outside [0, 1]; nothing for one inside.
inline std::optional<double> quantile_out_of_range(double phi) {
  if (phi >= 0 && phi <= 1) return std::nullopt;
  return std::isnan(phi) ? kNotANumber : std::copysign(kInfiniteValue, phi);
}

/// How many values are not at hand, being known to lie below and above those that a quantile is taken from.
struct LeftOut {
  std::size_t below = 0;
  std::size_t above = 0;
};

/// The two zero-based ranks between which PromQL interpolates a quantile.
struct QuantileRanks {
  /// Among `count` values at hand. Requires phi in [0, 1] and count > 0.
  QuantileRanks(double phi, std::size_t count, LeftOut left_out = {}) {
    const double rank = phi * static_cast<double>(left_out.below + count + left_out.above - 1);
    const auto whole = static_cast<std::size_t>(rank);
    lower = whole - left_out.below;
    upper = std::min(lower + 1, count - 1);
    weight = rank - static_cast<double>(whole);
  }
  /// A term of no weight still counts, so an infinite neighbour gives NaN.
  double blend(double at_lower, double at_upper) const { return at_lower * (1 - weight) + at_upper * weight; }

  std::size_t lower;
  std::size_t upper;
  double weight;
};

/// Moves every NaN to the front, where PromQL's quantiles sort them, and returns how many there are.
std::size_t move_nans_first(std::span<double> values);

/// Like std::nth_element, with no branch that depends on a value in its inner loop. Requires no NaN.
void select_rank(std::span<double> values, std::size_t rank);

/// PromQL's quantile of at least one value, in linear time. Reorders `values`.
double quantile_by_selection(std::span<double> values, double phi, LeftOut left_out = {});

}  // namespace sketchcar
