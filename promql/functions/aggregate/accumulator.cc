// The loops that add a row compute both outcomes and then select one, so that they vectorise.

#include "promql/functions/aggregate/accumulator.h"

#include <cmath>
#include <functional>

#include "promql/functions/aggregate/row_quantiles.h"
#include "promql/functions/statistics.h"
#include "promql/model/cpu_dispatch.h"

namespace sketchcar {
namespace {

/// A mean is summed in these units, in which 16 million of the largest finite values do not overflow.
constexpr double kMeanScale = 0x1p-24;

/// 1, or 0 where `value` is absent.
inline double presence(double value) { return unless_absent(value, 1, 0); }

/// A sum starts from this, and adding anything else changes it. So it needs no count to show that it is
/// absent.
constexpr double kEmptySum = -0.0;

// Columns: the sum, and its rounding error.
SKETCHCAR_CPU_CLONES void add_values(std::span<const double> values, double* __restrict sums,
                                     double* __restrict errors) {
  for (std::size_t step = 0; step < values.size(); ++step)
    add_finite(sums[step], errors[step], unless_absent(values[step], values[step] + 0.0, kEmptySum));
}

void add_to_sum(std::span<const double> values, GroupState& state) {
  add_values(values, state.data(), state.data() + state.size() / 2);
}

SKETCHCAR_CPU_CLONES void add_sums(const double* more, std::size_t steps, double* __restrict sums,
                                   double* __restrict errors) {
  for (std::size_t step = 0; step < steps; ++step) {
    add_finite(sums[step], errors[step], more[step]);
    errors[step] += more[steps + step];
  }
}

void merge_sums(const GroupState& other, GroupState& state) {
  const std::size_t steps = state.size() / 2;
  add_sums(other.data(), steps, state.data(), state.data() + steps);
}

SKETCHCAR_CPU_CLONES void read_sum(const GroupState& state, const Aggregation&, std::span<double> out) {
  const double* const sums = state.data();
  const double* const errors = sums + state.size() / 2;
  for (std::size_t step = 0; step < out.size(); ++step) {
    const double value = sums[step] + errors[step];
    const bool is_empty = std::bit_cast<std::uint64_t>(sums[step]) == std::bit_cast<std::uint64_t>(kEmptySum);
    out[step] = kept_if(!is_empty, kept_if(std::isfinite(value), value, sums[step]));
  }
}

// As versions before 2.54 add. The one column starts absent.
SKETCHCAR_CPU_CLONES void add_to_plain_sum(std::span<const double> values, GroupState& state) {
  double* __restrict const sums = state.data();
  for (std::size_t step = 0; step < values.size(); ++step) {
    const double sum = unless_absent(sums[step], sums[step] + values[step], values[step]);
    sums[step] = unless_absent(values[step], sum, sums[step]);
  }
}

// Columns: the sum, its rounding error, and the count.
SKETCHCAR_CPU_CLONES void add_scaled(std::span<const double> values, double* __restrict sums,
                                     double* __restrict errors, double* __restrict counts) {
  for (std::size_t step = 0; step < values.size(); ++step) {
    add_finite(sums[step], errors[step], unless_absent(values[step], values[step], 0) * kMeanScale);
    counts[step] += presence(values[step]);
  }
}

void add_to_mean(std::span<const double> values, GroupState& state) {
  const std::size_t steps = state.size() / 3;
  add_scaled(values, state.data(), state.data() + steps, state.data() + 2 * steps);
}

void merge_means(const GroupState& other, GroupState& state) {
  const std::size_t steps = state.size() / 3;
  add_sums(other.data(), steps, state.data(), state.data() + steps);
  for (std::size_t at = 2 * steps; at < state.size(); ++at) state[at] += other[at];
}

/// How a total is split between the two parts depends on the order of the rows, which must not show in a
/// mean.
CompensatedSum normalised(CompensatedSum total) {
  CompensatedSum result{total.sum};
  result.add(total.compensation);
  return result;
}

void read_mean(const GroupState& state, const Aggregation& aggregation, std::span<double> out) {
  const std::size_t steps = state.size() / 3;
  for (std::size_t step = 0; step < out.size(); ++step) {
    const double count = state[2 * steps + step];
    if (count == 0) continue;
    const CompensatedSum sum{state[step], state[steps + step]};
    out[step] = std::isfinite(sum.value()) ? mean_of(normalised(sum), count, aggregation.dialect) / kMeanScale
                                           : sum.sum;
  }
}

SKETCHCAR_CPU_CLONES void add_to_count(std::span<const double> values, GroupState& state) {
  double* const counts = state.data();
  for (std::size_t step = 0; step < values.size(); ++step) counts[step] += presence(values[step]);
}

void merge_counts(const GroupState& other, GroupState& state) {
  std::ranges::transform(state, other, state.begin(), std::plus());
}

template <bool kIsGroup>
void read_count(const GroupState& state, const Aggregation&, std::span<double> out) {
  for (std::size_t step = 0; step < out.size(); ++step) {
    if (state[step] > 0) out[step] = kIsGroup ? 1 : state[step];
  }
}

// The one column starts absent, which is a NaN, and any value replaces a NaN.
SKETCHCAR_CPU_CLONES void keep_extreme(std::span<const double> values, double sign,
                                       double* __restrict extremes) {
  for (std::size_t step = 0; step < values.size(); ++step) {
    const double value = values[step];
    const double held = extremes[step];
    const int wins = static_cast<int>(sign * value > sign * held) | static_cast<int>(std::isnan(held));
    extremes[step] = (wins & static_cast<int>(!is_absent(value))) != 0 ? value : held;
  }
}

template <int kSign>
void add_to_extreme(std::span<const double> values, GroupState& state) {
  keep_extreme(values, kSign, state.data());
}

template <int kSign>
void merge_extremes(const GroupState& other, GroupState& state) {
  keep_extreme(other, kSign, state.data());
}

void read_column(const GroupState& state, const Aggregation&, std::span<double> out) {
  std::copy_n(state.begin(), out.size(), out.begin());
}

// Columns: count, mean and squared deviations, by Welford's method.
SKETCHCAR_CPU_CLONES void add_deviations(std::span<const double> values, double* __restrict counts,
                                         double* __restrict means, double* __restrict squares) {
  for (std::size_t step = 0; step < values.size(); ++step) {
    const double value = values[step];
    const double count = counts[step] + 1;
    const double deviation = value - means[step];
    const double mean = means[step] + deviation / count;
    squares[step] = unless_absent(value, squares[step] + deviation * (value - mean), squares[step]);
    means[step] = unless_absent(value, mean, means[step]);
    counts[step] += presence(value);
  }
}

void add_to_variance(std::span<const double> values, GroupState& state) {
  double* const counts = state.data();
  add_deviations(values, counts, counts + state.size() / 3, counts + 2 * state.size() / 3);
}

template <bool kTakesRoot>
void read_variance(const GroupState& state, const Aggregation& aggregation, std::span<double> out) {
  const bool lone_value_gives_zero = !aggregation.dialect.since(3, 0);
  for (std::size_t step = 0; step < out.size(); ++step) {
    const double count = state[step];
    if (count == 0) continue;
    const double variance =
        count == 1 && lone_value_gives_zero ? 0 : state[2 * state.size() / 3 + step] / count;
    out[step] = kTakesRoot ? std::sqrt(variance) : variance;
  }
}

// An exact quantile needs every value, so each row is a column of the state.
void keep_row(std::span<const double> values, GroupState& state) {
  if (values.size() == 1) return state.push_back(values[0]);
  append(state, values);
}

void read_quantile(const GroupState& state, const Aggregation& aggregation, std::span<double> out) {
  find_row_quantiles(state, aggregation.parameter, out);
}

}  // namespace

Accumulator accumulator_for(AggregateOp op, const Dialect& dialect) {
  switch (op) {
    case AggregateOp::kSum:
      if (!dialect.since(2, 54)) return {1, absent_value(), add_to_plain_sum, read_column};
      return {2, kEmptySum, add_to_sum, read_sum, merge_sums};
    case AggregateOp::kAvg: return {3, 0, add_to_mean, read_mean, merge_means};
    case AggregateOp::kMin: return {1, absent_value(), add_to_extreme<-1>, read_column, merge_extremes<-1>};
    case AggregateOp::kMax: return {1, absent_value(), add_to_extreme<1>, read_column, merge_extremes<1>};
    case AggregateOp::kCount: return {1, 0, add_to_count, read_count<false>, merge_counts, true};
    case AggregateOp::kGroup: return {1, 0, add_to_count, read_count<true>, merge_counts, true};
    case AggregateOp::kStddev: return {3, 0, add_to_variance, read_variance<true>};
    case AggregateOp::kStdvar: return {3, 0, add_to_variance, read_variance<false>};
    default: return {0, 0, keep_row, read_quantile};
  }
}

}  // namespace sketchcar
