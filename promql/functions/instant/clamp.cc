// clamp, clamp_min, clamp_max and round.

#include <algorithm>
#include <array>
#include <cmath>

#include "promql/functions/instant/families.h"
#include "promql/functions/rows.h"
#include "promql/functions/statistics.h"

namespace sketchcar {
namespace {

// Go's math.Max: +Inf beats NaN, which beats all else, and 0 beats -0.
double larger(double a, double b) {
  if (a < b || a > b) [[likely]]
    return std::max(a, b);
  if (a == kInfiniteValue || b == kInfiniteValue) return kInfiniteValue;
  if (std::isnan(a) || std::isnan(b)) return kNotANumber;
  return std::signbit(b) ? a : b;
}

double smaller(double a, double b) { return -larger(-a, -b); }

double to_nearest(double value, double unit) {
  const double inverse = 1 / unit;
  return std::floor(value * inverse + 0.5) / inverse;
}

template <double (*kCombine)(double, double)>
Result<Matrix> with_scalar(const Invocation& invocation) {
  Matrix matrix = invocation.take(0);
  const std::span<const double> scalar = invocation.scalar(1);
  map_values(matrix, [scalar](double value, std::size_t step) { return kCombine(value, scalar[step]); });
  return drop_names(std::move(matrix));
}

Result<Matrix> clamp(const Invocation& invocation) {
  Matrix matrix = invocation.take(0);
  const std::span<const double> least = invocation.scalar(1);
  const std::span<const double> most = invocation.scalar(2);
  map_values(matrix, [least, most](double value, std::size_t step) {
    return most[step] < least[step] ? absent_value() : larger(least[step], smaller(most[step], value));
  });
  return drop_names(std::move(matrix));
}

Result<Matrix> round_values(const Invocation& invocation) {
  if (invocation.arguments.size() == 2) return with_scalar<to_nearest>(invocation);
  Matrix matrix = invocation.take(0);
  map_values(matrix, [](double value, std::size_t) { return to_nearest(value, 1); });
  return drop_names(std::move(matrix));
}

constexpr std::array kFunctions{
    mapping("clamp", clamp, Tolerance::kIntervals),
    mapping("clamp_min", with_scalar<larger>, Tolerance::kIntervals),
    mapping("clamp_max", with_scalar<smaller>, Tolerance::kIntervals),
    mapping("round", round_values, Tolerance::kIntervals),
};

}  // namespace

std::span<const InstantFunction> clamp_functions() { return kFunctions; }

}  // namespace sketchcar
