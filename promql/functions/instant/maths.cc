// Functions of one number.

#include <array>
#include <cmath>
#include <numbers>

#include "promql/functions/instant/families.h"
#include "promql/functions/rows.h"

namespace sketchcar {
namespace {

using RealFunction = double (*)(double);

template <RealFunction kFunction>
Result<Matrix> each_value(const Invocation& invocation) {
  Matrix matrix = invocation.take(0);
  map_values(matrix, [](double value, std::size_t) { return kFunction(value); });
  return drop_names(std::move(matrix));
}

template <RealFunction kFunction>
constexpr InstantFunction rising(std::string_view name) {
  return mapping(name, each_value<kFunction>, Tolerance::kIntervals);
}

/// For those that turn, or are undefined on both sides of their domain.
template <RealFunction kFunction>
constexpr InstantFunction exact_only(std::string_view name) {
  return mapping(name, each_value<kFunction>, Tolerance::kExactOnly);
}

Result<Matrix> absolute(const Invocation& invocation) {
  Matrix matrix = invocation.take(0);
  for (std::size_t row = 0; row < matrix.rows() && !matrix.is_exact(); ++row) {
    const std::span<double> low = matrix.low(row);
    const std::span<double> high = matrix.high(row);
    for (std::size_t step = 0; step < matrix.steps(); ++step) {
      if (high[step] <= 0) {
        std::swap(low[step], high[step]);
      } else if (low[step] < 0) {
        high[step] = std::max(-low[step], high[step]);
        low[step] = 0;
      }
    }
  }
  map_values(matrix, [](double value, std::size_t) { return std::abs(value); });
  return drop_names(std::move(matrix));
}

Result<Matrix> pi(const Invocation& invocation) {
  return make_scalar(invocation.grid.count, std::numbers::pi);
}

double sign(double value) { return value == 0 || std::isnan(value) ? value : std::copysign(1.0, value); }
double degrees(double value) { return value * 180 / std::numbers::pi; }
double radians(double value) { return value * std::numbers::pi / 180; }

// Go derives both from the natural logarithm, and floor() shows it: its log10(1000) is just under 3.
double decimal_log(double value) { return std::log(value) * std::numbers::log10e; }
double binary_log(double value) {
  int exponent = 0;
  const double fraction = std::frexp(value, &exponent);
  return fraction == 0.5 ? exponent - 1 : exponent + std::log(fraction) * std::numbers::log2e;
}

constexpr std::array kFunctions{
    mapping("abs", absolute, Tolerance::kIntervals),
    InstantFunction{"pi", pi},
    rising<::ceil>("ceil"),
    rising<::floor>("floor"),
    rising<sign>("sgn"),
    rising<::sqrt>("sqrt"),
    rising<::exp>("exp"),
    rising<::log>("ln"),
    rising<binary_log>("log2"),
    rising<decimal_log>("log10"),
    rising<degrees>("deg"),
    rising<radians>("rad"),
    rising<::atan>("atan"),
    rising<::sinh>("sinh"),
    rising<::tanh>("tanh"),
    rising<::asinh>("asinh"),
    rising<::acosh>("acosh"),
    exact_only<::sin>("sin"),
    exact_only<::cos>("cos"),
    exact_only<::tan>("tan"),
    exact_only<::asin>("asin"),
    exact_only<::acos>("acos"),
    exact_only<::cosh>("cosh"),
    exact_only<::atanh>("atanh"),
};

}  // namespace

std::span<const InstantFunction> maths_functions() { return kFunctions; }

}  // namespace sketchcar
