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

// Columns: count, sum, and the sum's rounding error.
SKETCHCAR_CPU_CLONES void add_scaled(std::span<const double> values, double scale, double* __restrict counts,
                                     double* __restrict sums, double* __restrict errors) {
  for (std::size_t step = 0; step < values.size(); ++step) {
    add_finite(sums[step], errors[step], unless_absent(values[step], values[step], 0) * scale);
    counts[step] += presence(values[step]);
  }
}

template <bool kIsMean>
void add_to_sum(std::span<const double> values, GroupState& state) {
  double* const counts = state.data();
  add_scaled(values, kIsMean ? kMeanScale : 1, counts, counts + state.size() / 3,
             counts + 2 * state.size() / 3);
}

SKETCHCAR_CPU_CLONES void add_sums(const double* more, std::size_t steps, double* __restrict counts,
                                   double* __restrict sums, double* __restrict errors) {
  for (std::size_t step = 0; step < steps; ++step) {
    counts[step] += more[step];
    add_finite(sums[step], errors[step], more[steps + step]);
    errors[step] += more[2 * steps + step];
  }
}

void merge_sums(const GroupState& other, GroupState& state) {
  const std::size_t steps = state.size() / 3;
  add_sums(other.data(), steps, state.data(), state.data() + steps, state.data() + 2 * steps);
}

bool compensates_sums(const Dialect& dialect) { return dialect.since(2, 54); }

SKETCHCAR_CPU_CLONES void read_compensated(const double* counts, std::span<double> out) {
  const double* const sums = counts + column_stride(out.size());
  const double* const errors = sums + column_stride(out.size());
  for (std::size_t step = 0; step < out.size(); ++step) {
    const double value = sums[step] + errors[step];
    out[step] = kept_if(counts[step] != 0, kept_if(std::isfinite(value), value, sums[step]));
  }
}

/// How a total is split between the two parts depends on the order of the rows, which must not show in a
/// mean.
CompensatedSum normalised(CompensatedSum total) {
  CompensatedSum result{total.sum};
  result.add(total.compensation);
  return result;
}

template <bool kIsMean>
void read_sum(const GroupState& state, const Aggregation& aggregation, std::span<double> out) {
  if (!kIsMean && compensates_sums(aggregation.dialect)) return read_compensated(state.data(), out);
  for (std::size_t step = 0; step < out.size(); ++step) {
    if (state[step] == 0) continue;
    const CompensatedSum sum{state[state.size() / 3 + step], state[2 * state.size() / 3 + step]};
    out[step] = kIsMean && std::isfinite(sum.value())
                    ? mean_of(normalised(sum), state[step], aggregation.dialect) / kMeanScale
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

void read_extreme(const GroupState& state, const Aggregation&, std::span<double> out) {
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
      return {3, 0, add_to_sum<false>, read_sum<false>, compensates_sums(dialect) ? merge_sums : nullptr};
    case AggregateOp::kAvg: return {3, 0, add_to_sum<true>, read_sum<true>, merge_sums};
    case AggregateOp::kMin: return {1, absent_value(), add_to_extreme<-1>, read_extreme, merge_extremes<-1>};
    case AggregateOp::kMax: return {1, absent_value(), add_to_extreme<1>, read_extreme, merge_extremes<1>};
    case AggregateOp::kCount: return {1, 0, add_to_count, read_count<false>, merge_counts, true};
    case AggregateOp::kGroup: return {1, 0, add_to_count, read_count<true>, merge_counts, true};
    case AggregateOp::kStddev: return {3, 0, add_to_variance, read_variance<true>};
    case AggregateOp::kStdvar: return {3, 0, add_to_variance, read_variance<false>};
    default: return {0, 0, keep_row, read_quantile};
  }
}

}  // namespace sketchcar
