#include "optimizer/accuracy/sizing.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "precompute/sketches/bounds.h"

namespace sketchcar {
namespace {

using Reason = Rejection::Reason;

/// The same everywhere, so that sketches from different processes merge.
constexpr std::uint64_t kSeed = 0x9e3779b97f4a7c15;
/// Room for rounding, and for the bound on a pane that a window cuts.
constexpr double kAlphaShare = 0.9;
constexpr double kLeastAlpha = 1e-4;
constexpr double kMostAlpha = 0.05;
/// Room for the totals to drift from their profile.
constexpr double kDriftRoom = 1.25;
// For where no target is set.
constexpr std::uint32_t kUsualWidth = 2048;
constexpr double kUsualError = 0.02;

/// The error of the smallest returned total as a share of it, where `epsilon` is the share of the norm.
Bound frequency_bound(Family family, double epsilon, const ResultProfile& profile) {
  // The L1 norm is never less than the L2 norm, so it can stand in.
  const std::optional<double> norm = family == Family::kCountSketch && profile.l2 ? profile.l2 : profile.l1;
  if (!norm || !profile.smallest) return Bound::scaled(epsilon, Bound::unknown(norm ? "smallest" : "l1"));
  if (family == Family::kCountMin) return Bound::scaled(epsilon, Bound::constant(*norm / *profile.smallest));
  const double absolute = epsilon * *norm;
  return Bound::constant(stated_relative_error(absolute, std::max(0.0, *profile.smallest - absolute)));
}

/// The least width with room to spare, or else the greatest.
std::uint32_t width_for(SketchParams params, double allowed, const ResultProfile& profile) {
  if (allowed == AccuracyTarget::kUnconstrained) return kUsualWidth;
  for (params.width = kLeastWidth; params.width < kMostWidth; params.width *= 2) {
    const std::optional<LocalError> error = local_error(params);
    const std::optional<double> bound =
        error ? frequency_bound(params.family, error->epsilon, profile).evaluate() : std::nullopt;
    if (!bound) break;
    if (*bound >= 0 && *bound * kDriftRoom <= allowed) return params.width;
  }
  return kMostWidth;
}

SketchParams size_by_key(SketchParams params, const AccuracyTarget& budget, const Totals& totals) {
  params.heavy_keys = totals.heavy_keys;
  const std::uint32_t enough =
      budget.delta > 0 ? count_min_depth(budget.delta, totals.heavy_keys) : kMostDepth;
  // Count-Sketch takes a median, for which the depth is odd; a shallower one makes up for it in width.
  const std::uint32_t deepest =
      std::clamp(params.family == Family::kCountMin ? enough : enough | 1, 3U, kMostDepth);
  std::optional<SketchParams> best;
  for (const std::uint32_t depth : {deepest, 5U, 3U}) {
    if (params.family == Family::kCountMin && depth < deepest) continue;
    params.depth = depth;
    params.width = width_for(params, budget.relative, totals.profile);
    const bool is_smaller =
        best && params.width < kMostWidth && params.width * depth < best->width * best->depth;
    if (!best || is_smaller) best = params;
  }
  return *best;
}

double alpha_for(double allowed) {
  const double alpha = std::clamp(kAlphaShare * allowed, kLeastAlpha, kMostAlpha);
  return std::floor(alpha * 1e6 + 1e-6) / 1e6;
}

/// Raises `parameter` from `least` until the error is allowed, or it reaches `most`.
template <typename Next>
SketchParams grown(SketchParams params, std::uint32_t SketchParams::* parameter, std::uint32_t least,
                   std::uint32_t most, double allowed, Next next) {
  for (params.*parameter = least; params.*parameter < most;
       params.*parameter = std::min(most, next(params.*parameter))) {
    const std::optional<LocalError> error = local_error(params);
    if (error && error->epsilon <= allowed) break;
  }
  return params;
}

std::optional<Rejection> check_totals(Family family, const Totals& totals) {
  if (family == Family::kCountMin && totals.has_negative) {
    return Rejection{Reason::kTargetNotSatisfied,
                     "a total is negative, and Count-Min's bound holds for none that are"};
  }
  if (totals.profile.smallest.value_or(1) > 0) return std::nullopt;
  return Rejection{
      Reason::kTargetNotSatisfied,
      fmt::format("the smallest total is {}, of which no error is a small share", *totals.profile.smallest)};
}

ErrorMetric metric_of(Family family) {
  if (family == Family::kKll) return ErrorMetric::kRank;
  if (family == Family::kHll) return ErrorMetric::kCardinality;
  return counts_by_key(family) ? ErrorMetric::kFrequency : ErrorMetric::kRelative;
}

}  // namespace

SketchParams size_sketch(Family family, const AccuracyTarget& budget, const Totals& totals) {
  const SketchParams params{.family = family, .delta = budget.delta, .seed = kSeed};
  const double allowed = budget.relative == AccuracyTarget::kUnconstrained ? kUsualError : budget.relative;
  switch (family) {
    case Family::kExact: return {};
    case Family::kDDSketch: return {.family = family, .alpha = alpha_for(allowed)};
    case Family::kKll:
      return grown(params, &SketchParams::k, kLeastKllK, kMostKllK, budget.rank,
                   [](std::uint32_t k) { return k + k / 8; });
    case Family::kHll:
      return grown(params, &SketchParams::precision, kLeastHllPrecision, kMostHllPrecision, allowed,
                   [](std::uint32_t precision) { return precision + 1; });
    default: return size_by_key(params, budget, totals);
  }
}

OrRejection<ValueGuarantee> local_guarantee(const SketchParams& params, const Totals& totals) {
  const std::optional<LocalError> error = local_error(params);
  if (!error) {
    return Rejection{Reason::kNoLegalAllocation, fmt::format("{} has no bound for a delta of {:.3g}",
                                                             name_of(params.family), params.delta)};
  }
  ValueGuarantee guarantee{.delta = Bound::constant(error->delta),
                           .provenance = {std::string(name_of(params.family))}};
  Bound& bound = guarantee.bounds[metric_of(params.family)] = Bound::constant(error->epsilon);
  if (!counts_by_key(params.family)) return guarantee;

  if (std::optional<Rejection> rejection = check_totals(params.family, totals)) return *std::move(rejection);
  bound = frequency_bound(params.family, error->epsilon, totals.profile);
  guarantee.provenance.emplace_back("the totals' profile, checked again at query time");
  if (totals.is_topk) guarantee.bounds[ErrorMetric::kTopkMembership];
  return guarantee;
}

}  // namespace sketchcar
