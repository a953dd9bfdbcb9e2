#include "promql/functions/statistics.h"

#include <algorithm>
#include <array>
#include <bit>

namespace sketchcar {
namespace {

/// Lomuto's partition, swapping unconditionally. Returns how many values went first.
template <typename GoesFirst>
std::size_t partition_values(std::span<double> values, GoesFirst goes_first) {
  std::size_t first = 0;
  for (double& slot : values) {
    const double value = slot;
    slot = values[first];
    values[first] = value;
    first += static_cast<std::size_t>(goes_first(value));
  }
  return first;
}

double median_of_three(double a, double b, double c) {
  return std::max(std::min(a, b), std::min(std::max(a, b), c));
}

/// Aims near `rank`, so that one pass discards most values when a tail quantile is wanted.
double choose_pivot(std::span<const double> values, std::size_t rank) {
  constexpr std::size_t kDraws = 9;
  constexpr std::size_t kWorthSampling = 96;
  const std::size_t size = values.size();
  if (size < kWorthSampling) return median_of_three(values[0], values[size / 2], values[size - 1]);
  std::array<double, kDraws> draws;
  for (std::size_t i = 0; i < kDraws; ++i) draws[i] = values[(2 * i + 1) * size / (2 * kDraws)];
  for (std::size_t round = 0; round < kDraws; ++round) {  // Odd-even transposition sort: no branches.
    for (std::size_t i = round % 2; i + 1 < kDraws; i += 2) {
      const double smaller = std::min(draws[i], draws[i + 1]);
      draws[i + 1] = std::max(draws[i], draws[i + 1]);
      draws[i] = smaller;
    }
  }
  return draws[rank * kDraws / size];
}

}  // namespace

double mean_of(const CompensatedSum& sum, double count, const Dialect& dialect) {
  if (dialect.since(3, 5)) return sum.sum / count + sum.compensation / count;
  if (dialect.since(2, 55)) return sum.value() / count;
  // Older versions keep a running mean, which returns a repeated value unchanged. So does correct rounding.
  const double mean = sum.sum / count;
  return mean + (std::fma(-mean, count, sum.sum) + sum.compensation) / count;
}

std::size_t move_nans_first(std::span<double> values) {
  const auto is_nan = [](double value) { return std::isnan(value); };
  return std::none_of(values.begin(), values.end(), is_nan) ? 0 : partition_values(values, is_nan);
}

void select_rank(std::span<double> values, std::size_t rank) {
  // Input that defeats the pivots runs out of rounds, and meets the library's worst-case bound.
  for (auto rounds = 3 * std::bit_width(values.size()); rounds > 0; --rounds) {
    if (values.size() <= 1) return;
    const double pivot = choose_pivot(values, rank);
    std::size_t split = partition_values(values, [pivot](double value) { return value < pivot; });
    if (rank < split) {
      values = values.first(split);
      continue;
    }
    if (split == 0) {
      split = partition_values(values, [pivot](double value) { return value <= pivot; });
      if (rank < split) return;
    }
    values = values.subspan(split);
    rank -= split;
  }
  std::nth_element(values.begin(), values.begin() + static_cast<std::ptrdiff_t>(rank), values.end());
}

double quantile_by_selection(std::span<double> values, double phi, LeftOut left_out) {
  if (const auto fixed = quantile_out_of_range(phi)) return *fixed;
  const QuantileRanks ranks(phi, values.size(), left_out);
  const std::size_t nans = move_nans_first(values);
  if (ranks.lower < nans) return kNotANumber;
  select_rank(values.subspan(nans), ranks.lower - nans);
  double next = values[ranks.upper];
  for (const double value : values.subspan(ranks.upper)) next = std::min(next, value);
  return ranks.blend(values[ranks.lower], next);
}

}  // namespace sketchcar
