#include "promql/functions/window/lane_quantiles.h"

#include <cmath>

#include "promql/model/cpu_dispatch.h"
#include "promql/model/matrix.h"

namespace sketchcar {
namespace {

/// What is absent sorts last, and NaN first, as in PromQL.
SKETCHCAR_CPU_CLONES void take_in(std::span<const double> values, double* __restrict layer,
                                  double* __restrict counts, double* __restrict nans) {
  for (std::size_t lane = 0; lane < values.size(); ++lane) {
    const double value = values[lane];
    layer[lane] = unless_absent(value, std::isnan(value) ? -kInfiniteValue : value, kInfiniteValue);
    counts[lane] += unless_absent(value, 1, 0);
    nans[lane] += unless_absent(value, std::isnan(value) ? 1 : 0, 0);
  }
}

[[gnu::always_inline]] inline void put_in_order(double* __restrict lower, double* __restrict upper) {
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    const double a = lower[lane];
    const double b = upper[lane];
    lower[lane] = b < a ? b : a;
    upper[lane] = b < a ? a : b;
  }
}

/// Batcher's merge exchange (1968), whose comparisons do not depend on the values.
SKETCHCAR_CPU_CLONES void sort_layers(double* layers, std::size_t count) {
  const std::size_t half = std::bit_ceil(count) / 2;
  for (std::size_t bit = half; bit > 0; bit /= 2) {
    std::size_t distance = bit;
    std::size_t wanted = 0;
    for (std::size_t next = half; distance > 0; distance = next - bit, next /= 2, wanted = bit) {
      for (std::size_t i = 0; i + distance < count; ++i) {
        if ((i & bit) == wanted) put_in_order(layers + i * kLanes, layers + (i + distance) * kLanes);
      }
    }
  }
}

}  // namespace

void LaneQuantiles::clear() {
  layers_.clear();
  counts_ = nans_ = {};
}

void LaneQuantiles::add(std::span<const double> values) {
  take_in(values, layers_.emplace_back().values.data(), counts_.data(), nans_.data());
}

void LaneQuantiles::read(std::span<const double> phis, std::span<double> out, LeftOut left_out) {
  sort_layers(reinterpret_cast<double*>(layers_.data()), layers_.size());
  for (std::size_t lane = 0; lane < out.size(); ++lane) {
    const auto count = static_cast<std::size_t>(counts_[lane]);
    if (const auto fixed = count == 0 ? absent_value() : quantile_out_of_range(phis[lane])) {
      out[lane] = *fixed;
      continue;
    }
    const QuantileRanks ranks(phis[lane], count, left_out);
    out[lane] = static_cast<double>(ranks.lower) < nans_[lane]
                    ? kNotANumber
                    : ranks.blend(layers_[ranks.lower].values[lane], layers_[ranks.upper].values[lane]);
  }
}

}  // namespace sketchcar
