#include "precompute/tables/family_shapes.h"

#include <cmath>

namespace sketchcar {
namespace {

const Aggregate* as_aggregation(const Expr& expr, AggregateOp op) {
  const auto* aggregate = expr.as<Aggregate>();
  return aggregate != nullptr && aggregate->op == op ? aggregate : nullptr;
}

bool is_totals(const Expr& expr) {
  return as_aggregation(expr, AggregateOp::kSum) != nullptr ||
         as_aggregation(expr, AggregateOp::kCount) != nullptr;
}

bool is_literal_quantile(const Expr& expr) {
  const Aggregate* quantile = as_aggregation(expr, AggregateOp::kQuantile);
  return quantile != nullptr && quantile->parameter->as<NumberLiteral>() != nullptr;
}

bool is_distinct_count(const Expr& expr) {
  const Aggregate* count = as_aggregation(expr, AggregateOp::kCount);
  const Aggregate* inner = count != nullptr ? count->inner->as<Aggregate>() : nullptr;
  return inner != nullptr && inner->parameter == nullptr;
}

std::optional<double> finite_literal(const Expr& expr) {
  const auto* literal = expr.as<NumberLiteral>();
  return literal != nullptr && std::isfinite(literal->value) ? std::optional(literal->value) : std::nullopt;
}

std::optional<HeavyQuery> as_top(const Aggregate& topk) {
  constexpr double kMostPlaces = 1e9;
  const std::optional<double> k = finite_literal(*topk.parameter);
  if (!k || *k < 1 || *k > kMostPlaces) return std::nullopt;
  if (topk.grouping != Grouping{} || !is_totals(*topk.inner)) return std::nullopt;
  return HeavyQuery{HeavyQuery::Kind::kTop, std::floor(*k), topk.inner};
}

std::optional<HeavyQuery> as_threshold(const Binary& binary) {
  if (binary.op != BinaryOp::kGreater && binary.op != BinaryOp::kGreaterOrEqual) return std::nullopt;
  const std::optional<double> threshold = finite_literal(*binary.right);
  if (binary.returns_bool || !threshold || !is_totals(*binary.left)) return std::nullopt;
  const auto kind = binary.op == BinaryOp::kGreater ? HeavyQuery::Kind::kAbove : HeavyQuery::Kind::kAtLeast;
  return HeavyQuery{kind, *threshold, binary.left};
}

}  // namespace

std::optional<HeavyQuery> as_heavy_query(const Expr& expr) {
  if (const Aggregate* topk = as_aggregation(expr, AggregateOp::kTopk)) return as_top(*topk);
  const auto* binary = expr.as<Binary>();
  return binary != nullptr ? as_threshold(*binary) : std::nullopt;
}

bool family_can_hold(const SketchParams& sketch, const Expr& expr) {
  switch (sketch.family) {
    case Family::kExact: return true;
    case Family::kDDSketch:
    case Family::kKll: return is_literal_quantile(expr);
    case Family::kHll: return is_distinct_count(expr);
    case Family::kTheta:
    case Family::kHydra: return false;
    case Family::kCountMin:
    case Family::kCountSketch: break;
  }
  if (sketch.heavy_keys == 0) return is_totals(expr);
  const std::optional<HeavyQuery> heavy = as_heavy_query(expr);
  return heavy && (heavy->kind != HeavyQuery::Kind::kTop || heavy->limit <= sketch.heavy_keys);
}

}  // namespace sketchcar
