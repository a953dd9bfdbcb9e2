#include "optimizer/global/summary_choice.h"

#include <cmath>

#include "optimizer/accuracy/sizing.h"
#include "precompute/global/summaries/summary.h"
#include "precompute/sketches/bounds.h"
#include "precompute/tables/family_shapes.h"
#include "precompute/tables/table_view.h"
#include "promql/parser/inspect.h"

namespace sketchcar {
namespace {

constexpr std::uint64_t kSeed = 1;
constexpr std::uint32_t kGridWidth = 512;
constexpr std::uint32_t kGridDepth = 3;
constexpr double kLoosest = 0.25;  // For where there is no target.

/// `params`, if its error is at most `most`.
std::optional<SketchParams> within(const SketchParams& params, double most) {
  const std::optional<LocalError> error = local_error(params);
  return error && error->epsilon <= most ? std::optional(params) : std::nullopt;
}

std::optional<SketchParams> distinct_sketch(double relative, double delta) {
  return within(size_sketch(Family::kHll, {.relative = relative, .delta = delta}, {}), relative);
}

/// Enough for a result that is a third of the union.
std::optional<SketchParams> set_sketch(double relative, double delta) {
  const double k = 3 * std::pow(normal_deviations(delta) / relative, 2);
  if (!(k <= kMostThetaK)) return std::nullopt;
  return within({.family = Family::kTheta,
                 .k = std::max(kLeastThetaK, static_cast<std::uint32_t>(k)),
                 .delta = delta,
                 .seed = kSeed},
                1);
}

/// A third of the error is left for collisions. Sites may name twice as many groups between them as one does.
std::optional<SketchParams> grid_sketch(std::uint32_t heavy_keys, double relative, double delta) {
  std::optional<SketchParams> params =
      distinct_sketch(relative * 2 / 3, delta / (2 * heavy_keys * (kGridDepth + 1)));
  if (!params) return std::nullopt;
  params->family = Family::kHydra;
  params->width = kGridWidth;
  params->depth = kGridDepth;
  params->heavy_keys = heavy_keys;
  return params;
}

std::optional<SketchParams> heavy_summary(const HeavyQuery& heavy, double relative, double delta,
                                          std::optional<Family> pinned, std::size_t sites) {
  constexpr double kSpareKeys = 16;
  constexpr double kMostPlaces = 10'000;
  const double places = heavy.kind == HeavyQuery::Kind::kTop ? heavy.limit : kSpareKeys;
  if (places > kMostPlaces) return std::nullopt;
  SketchParams params{.heavy_keys = static_cast<std::uint32_t>(2 * places + kSpareKeys)};
  if (family_can_hold({Family::kHll}, *heavy.totals))
    return pinned.value_or(Family::kHydra) == Family::kHydra ? grid_sketch(params.heavy_keys, relative, delta)
                                                             : std::nullopt;
  if (!pinned || !counts_by_key(*pinned) || relative == 0 || delta == 0) return params;
  if (pinned == Family::kCountMin) return with_count_min(params, delta);
  // Each site may be read for each of the keys that they name between them.
  return SketchParams{.family = Family::kCountSketch,
                      .width = kGridWidth,
                      .depth = 2 * kGridDepth + 1,
                      .heavy_keys = params.heavy_keys,
                      .delta = delta / static_cast<double>(2 * sites),
                      .seed = kSeed};
}

}  // namespace

ErrorRoom room_below(const Expr& expr, const ErrorRoom& room) {
  const auto& [relative, rank, delta] = room;
  if (const auto* aggregate = expr.as<Aggregate>()) {
    const bool passes = is_regroupable(aggregate->op) || aggregate->op == AggregateOp::kAvg ||
                        aggregate->op == AggregateOp::kQuantile;
    return {passes ? relative : 0};
  }
  if (const auto* binary = expr.as<Binary>()) {
    const bool scales = binary->op == BinaryOp::kMultiply || binary->op == BinaryOp::kDivide;
    const bool has_constant = !reads_series(*binary->left) || !reads_series(*binary->right);
    if (scales && has_constant) return room;
    if (scales)
      return {relative / (2 + relative), 0, delta / 2};  // Two errors e give 2e / (1 - e) in a ratio.
    return binary->op == BinaryOp::kAdd || is_set_operator(binary->op) ? ErrorRoom{relative, 0, delta / 2}
                                                                       : ErrorRoom();
  }
  if (calls(expr, "histogram_quantile")) {
    // A count's error is a share of all below it, and the bucket that holds the quantile is a part of all
    // above.
    constexpr double kMagnification = 32;
    const auto* phi = expr.as<Call>()->arguments[0]->as<NumberLiteral>();
    return {phi != nullptr && phi->value >= 0 && phi->value <= 1
                ? relative * (1 - phi->value) / kMagnification
                : 0};
  }
  return expr.as<Negation>() || calls(expr, "label_replace", "label_join", "abs", "scalar", "vector")
             ? ErrorRoom{relative, 0, delta}
             : ErrorRoom();
}

std::optional<SketchParams> choose_summary(const ExprPtr& expr, const ErrorRoom& room,
                                           std::optional<Family> pinned, std::size_t sites) {
  const double relative = std::min(room.relative, kLoosest);
  if (aggregates_with(*expr, AggregateOp::kStddev, AggregateOp::kStdvar)) return SketchParams();
  if (pinned == Family::kExact) return std::nullopt;
  if (const std::optional<HeavyQuery> heavy = as_heavy_query(*expr))
    return heavy_summary(*heavy, relative, room.delta, pinned, sites);
  if (family_can_hold({Family::kDDSketch}, *expr)) return quantile_sketch(room, pinned);
  if (relative == 0 || room.delta == 0) return std::nullopt;
  if (family_can_hold({Family::kHll}, *expr) && pinned.value_or(Family::kHll) == Family::kHll)
    return distinct_sketch(relative, room.delta);
  if (!set_operands_of(*expr).empty() && pinned.value_or(Family::kTheta) == Family::kTheta)
    return set_sketch(relative, room.delta);
  return std::nullopt;
}

SketchParams with_count_min(SketchParams heavy_keys, double delta) {
  return {.family = Family::kCountMin,
          .width = kGridWidth,
          .depth = kGridDepth,
          .heavy_keys = heavy_keys.heavy_keys,
          .delta = delta,
          .seed = kSeed};
}

std::optional<SketchParams> quantile_sketch(const ErrorRoom& room, std::optional<Family> pinned) {
  const bool has_only_rank = room.relative == 0 || (room.relative >= 1 && room.rank > 0);
  const Family family = pinned.value_or(has_only_rank ? Family::kKll : Family::kDDSketch);
  if (family != Family::kDDSketch && family != Family::kKll) return std::nullopt;
  const AccuracyTarget budget{std::min(room.relative, kLoosest), room.rank, room.delta};
  return within(size_sketch(family, budget, {}), family == Family::kKll ? budget.rank : budget.relative);
}

}  // namespace sketchcar
