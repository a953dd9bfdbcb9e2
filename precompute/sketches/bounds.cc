#include "precompute/sketches/bounds.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

namespace sketchcar {
namespace {

/// The greatest x in [0, most] that `holds`, which must hold up to some point and not beyond.
template <typename Predicate>
double greatest_where(double most, Predicate holds) {
  double least = 0;
  for (int round = 0; round < 48; ++round) {
    const double middle = (least + most) / 2;
    (holds(middle) ? least : most) = middle;
  }
  return least;
}

bool is_share(double value) { return value > 0 && value < 1; }
double keys_at_once(std::uint32_t heavy_keys) { return std::max(1U, heavy_keys); }

bool has_valid_grid(const SketchParams& params) {
  return params.width >= kLeastWidth && params.width <= kMostWidth && params.depth >= 1 &&
         params.depth <= kMostDepth;
}

/// The constants are Apache DataSketches' fit to the 99th percentile of measured errors.
std::optional<LocalError> kll_error(const SketchParams& params) {
  if (params.k < kLeastKllK || params.k > kMostKllK || !(params.delta >= kKllDelta)) return std::nullopt;
  return LocalError{2.296 / std::pow(params.k, 0.9723), kKllDelta};
}

/// The estimate is the reciprocal of a mean, so it overshoots more often than a normal variable would. That
/// mean is close to a gamma variable, whose cube root is close to normal (Wilson and Hilferty, 1931).
std::optional<LocalError> hll_error(const SketchParams& params) {
  if (params.precision < kLeastHllPrecision || params.precision > kMostHllPrecision) return std::nullopt;
  if (!is_share(params.delta)) return std::nullopt;
  const double sigma = 1.04 / std::sqrt(std::exp2(params.precision));
  const double deviations = normal_deviations(params.delta);
  const double epsilon = std::pow(1 - sigma * sigma / 9 - deviations * sigma / 3, -3) - 1;
  return is_share(epsilon) ? std::optional(LocalError{epsilon, params.delta}) : std::nullopt;
}

std::optional<LocalError> theta_error(const SketchParams& params) {
  if (params.k < kLeastThetaK || params.k > kMostThetaK || !is_share(params.delta)) return std::nullopt;
  return LocalError{normal_deviations(params.delta) / std::sqrt(params.k), params.delta};
}

std::optional<LocalError> count_min_error(const SketchParams& params) {
  if (!has_valid_grid(params)) return std::nullopt;
  const double delta = keys_at_once(params.heavy_keys) * std::exp(-static_cast<double>(params.depth));
  return LocalError{std::numbers::e / params.width, std::min(1.0, delta)};
}

/// A row's variance is at most L2^2 / width, which Chebyshev's inequality turns into a bound.
std::optional<LocalError> count_sketch_error(const SketchParams& params) {
  if (!has_valid_grid(params) || !is_share(params.delta)) return std::nullopt;
  const double chance = row_miss_chance(params.depth, params.delta / keys_at_once(params.heavy_keys));
  if (chance == 0) return std::nullopt;
  return LocalError{1 / std::sqrt(chance * params.width), params.delta};
}

/// How many of `slots` are hit by `throws` at random.
double slots_hit(double slots, double throws) { return -slots * std::expm1(-throws / slots); }

double ddsketch_bytes(double alpha, double inputs) {
  constexpr double kTypicalSpread = 1e3;  // Between a group's greatest value and its least.
  const double buckets = std::log(kTypicalSpread) / (2 * alpha);
  return 1.25 * slots_hit(buckets, inputs) + 2 * slots_hit(buckets / 32 + 1, inputs);
}

double kll_bytes(double k, double inputs) {
  constexpr double kHeaderBytes = 8;
  constexpr double kTypicalFill = 0.85;
  const double levels = 1 + std::ceil(std::log2(std::max(1.0, inputs / k)));
  const double capacity = 3 * k * (1 - std::pow(2.0 / 3, levels));
  return kHeaderBytes + sizeof(double) * (inputs <= k ? inputs : std::min(inputs, kTypicalFill * capacity));
}

double hll_bytes(double registers, double inputs) {
  return 1 + (4 * inputs < registers ? 4 * inputs : registers);
}

double frequency_bytes(const SketchParams& params, double inputs) {
  constexpr double kHeaderBytes = 33;
  constexpr double kTypicalKeyBytes = 40;
  const double row = std::min(12 * slots_hit(params.width, inputs), 8.0 * params.width);
  const double names =
      params.heavy_keys == 0 ? inputs / 8 : kTypicalKeyBytes * std::min<double>(inputs, params.heavy_keys);
  return kHeaderBytes + row * params.depth + names;
}

}  // namespace

std::optional<LocalError> local_error(const SketchParams& params) {
  switch (params.family) {
    case Family::kExact: return LocalError{};
    case Family::kDDSketch:
      return params.alpha >= 1e-4 && params.alpha < 1 ? std::optional(LocalError{params.alpha})
                                                      : std::nullopt;
    case Family::kKll: return kll_error(params);
    case Family::kHll: return hll_error(params);
    case Family::kCountMin: return count_min_error(params);
    case Family::kCountSketch: return count_sketch_error(params);
    case Family::kTheta: return theta_error(params);
    case Family::kHydra: return has_valid_grid(params) ? hll_error(params) : std::nullopt;
  }
  return std::nullopt;
}

double normal_deviations(double delta) {
  return greatest_where(40, [&](double z) { return std::erfc(z / std::numbers::sqrt2) > delta; });
}

std::uint32_t count_min_depth(double delta, std::uint32_t heavy_keys) {
  return static_cast<std::uint32_t>(std::max(1.0, std::ceil(std::log(keys_at_once(heavy_keys) / delta))));
}

double row_miss_chance(std::uint32_t depth, double delta) {
  // Planning asks for the same few again for every width of every query.
  constexpr std::size_t kMostRemembered = 1024;
  thread_local std::map<std::pair<std::uint32_t, double>, double> known;
  if (const auto found = known.find({depth, delta}); found != known.end()) return found->second;
  if (known.size() == kMostRemembered) known.clear();
  // The median misses only if at least half of the rows do.
  return known[{depth, delta}] = greatest_where(0.5, [&](double chance) {
           double exactly = 1;  // The chance that exactly `misses` rows miss.
           for (std::uint32_t row = 0; row < depth; ++row) exactly *= 1 - chance;
           double tail = 0;
           for (std::uint32_t misses = 1; misses <= depth; ++misses) {
             exactly *= chance / (1 - chance) * (depth - misses + 1) / misses;
             if (2 * misses >= depth) tail += exactly;
           }
           return tail <= delta;
         });
}

double stated_relative_error(double absolute, double value) {
  const double least = std::abs(value) - absolute;
  return least > 0 ? absolute / least : std::numeric_limits<double>::infinity();
}

double expected_cell_bytes(const SketchParams& params, double inputs) {
  switch (params.family) {
    case Family::kExact:
    case Family::kTheta:
    case Family::kHydra: break;  // No table holds these two.
    case Family::kDDSketch: return ddsketch_bytes(params.alpha, inputs);
    case Family::kKll: return kll_bytes(params.k, inputs);
    case Family::kHll: return hll_bytes(std::exp2(params.precision), inputs);
    case Family::kCountMin:
    case Family::kCountSketch: return frequency_bytes(params, inputs);
  }
  return sizeof(double);
}

}  // namespace sketchcar
