#include "optimizer/hub_sketches.h"

#include <cmath>

#include "precompute/sketches/bounds.h"

namespace sketchcar {
namespace {

/// Frequency sketches are sized for a smallest group this many times smaller than the one seen.
constexpr double kMargin = 2;
constexpr std::uint32_t kCountSketchDepth = 5;
constexpr std::uint64_t kSeed = 1;

/// Raises one parameter until the sketch's own error is at most `most`.
std::optional<SketchParams> grown_until(SketchParams params, double most,
                                        const std::function<void(SketchParams&)>& grow) {
  for (std::optional<LocalError> error; (error = local_error(params)); grow(params)) {
    if (error->epsilon <= most) return params;
  }
  return std::nullopt;
}

}  // namespace

std::optional<SketchParams> quantile_sketch(const QueryOptions& options, double relative, bool allows_rank) {
  const Family family = options.family.value_or(Family::kDDSketch);
  if (family == Family::kKll && allows_rank) {
    return grown_until({.family = family, .k = 64, .delta = options.target.delta, .seed = kSeed},
                       options.target.rank, [](SketchParams& params) { params.k *= 2; });
  }
  constexpr double kLeastAlpha = 1e-4;
  constexpr double kMostAlpha = 0.05;
  if (family != Family::kDDSketch || relative / 2 < kLeastAlpha) return std::nullopt;
  return SketchParams{.family = family, .alpha = std::min(relative / 2, kMostAlpha)};
}

std::optional<GatedSketch> distinct_sketch(const QueryOptions& options, double relative, std::size_t edges) {
  if (options.family != Family::kHll) return std::nullopt;
  const std::optional<SketchParams> params = grown_until(
      {.family = Family::kHll, .precision = kLeastHllPrecision, .delta = options.target.delta, .seed = kSeed},
      relative / (2 + relative), [](SketchParams& grown) { ++grown.precision; });
  if (!params) return std::nullopt;
  // Where all edges have the same keys, each one's share of unsent keys counts against the same total.
  return GatedSketch{*params,
                     relative / (2 + relative) / static_cast<double>(std::max<std::size_t>(1, edges))};
}

std::optional<GatedSketch> frequency_sketch(const QueryOptions& options, double relative,
                                            const StreamProfile& profile) {
  const bool is_count_min = options.family == Family::kCountMin;
  if (!is_count_min && options.family != Family::kCountSketch) return std::nullopt;
  if (!(profile.smallest > 0) || !(options.target.delta > 0)) return std::nullopt;
  const double share =
      relative / (2 + relative) * profile.smallest / kMargin / (is_count_min ? profile.l1 : profile.l2);
  const std::uint32_t depth = is_count_min ? count_min_depth(options.target.delta, 0) : kCountSketchDepth;
  const std::optional<SketchParams> params =
      grown_until({.family = *options.family,
                   .width = kLeastWidth,
                   .depth = depth,
                   .delta = options.target.delta,
                   .seed = kSeed},
                  share, [](SketchParams& grown) { grown.width *= 2; });
  if (!params) return std::nullopt;
  // Each of a Count-Sketch's rows holds all of the weights.
  return GatedSketch{*params, is_count_min ? share : share / std::sqrt(depth)};
}

std::optional<StreamProfile> hinted_profile(const Hints& hints) {
  if (!hints.l1 || !hints.smallest) return std::nullopt;
  return StreamProfile{hints.groups.value_or(0), *hints.l1, hints.l2.value_or(*hints.l1), *hints.smallest};
}

bool is_within_margin(const StreamProfile& now, const StreamProfile& before) {
  if (!(before.smallest > 0)) return !(now.smallest > 0);
  return now.smallest * kMargin * before.l1 >= before.smallest * now.l1;
}

}  // namespace sketchcar
