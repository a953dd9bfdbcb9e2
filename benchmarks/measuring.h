#pragma once

#include <benchmark/benchmark.h>

#include <cmath>
#include <random>
#include <vector>

#include "precompute/plan.h"

namespace sketchcar::benchmarks {

/// Sizes that are usual for a target of 1%.
constexpr SketchParams kDDSketch{.family = Family::kDDSketch, .alpha = 0.01};
constexpr SketchParams kKll{.family = Family::kKll, .k = 256, .delta = 0.01};
constexpr SketchParams kHll{.family = Family::kHll, .precision = 16, .delta = 0.01};
constexpr SketchParams kCountMin{.family = Family::kCountMin, .width = 2048, .depth = 5};
constexpr SketchParams kCountSketch{.family = Family::kCountSketch, .width = 2048, .depth = 5, .delta = 0.01};

/// Like latencies in milliseconds, with three decimals.
inline std::vector<double> gauge_values(std::size_t count) {
  std::mt19937_64 dice(count);
  std::lognormal_distribution<double> latency(3, 1);
  std::vector<double> values(count);
  for (double& value : values) value = std::round(1000 * latency(dice)) / 1000;
  return values;
}

/// Times `work`, and reports its CPU time divided by `units` in a column named "each".
template <typename Work>
void measure(benchmark::State& state, std::size_t units, Work work) {
  for ([[maybe_unused]] const auto round : state) {
    work();
    benchmark::ClobberMemory();
  }
  using benchmark::Counter;
  state.counters["each"] =
      Counter(static_cast<double>(units), Counter::kIsIterationInvariantRate | Counter::kInvert);
}

}  // namespace sketchcar::benchmarks
