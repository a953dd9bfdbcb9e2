#pragma once

#include "promql/parser/ast.h"

// Questions about one node of a tree, whatever its kind.

namespace sketchcar {

/// Whether `expr` is a call of one of these functions.
template <typename... Names>
bool calls(const Expr& expr, const Names&... functions) {
  const auto* call = expr.as<Call>();
  return call != nullptr && ((call->function == functions) || ...);
}

/// Whether `expr` is an aggregation with one of these operators.
template <typename... Ops>
bool aggregates_with(const Expr& expr, Ops... ops) {
  const auto* aggregate = expr.as<Aggregate>();
  return aggregate != nullptr && ((aggregate->op == ops) || ...);
}

inline bool is_ranking(const Expr& expr) {
  return aggregates_with(expr, AggregateOp::kTopk, AggregateOp::kBottomk);
}

/// Of an instant or range selector; null for any other node.
inline const Selector* selector_of(const Expr& expr) {
  if (const auto* vector = expr.as<VectorSelector>()) return &vector->selector;
  const auto* range = expr.as<RangeSelector>();
  return range != nullptr ? &range->selector : nullptr;
}

/// Of a selector or subquery; null for any other node. `Node` is Expr::Node, const or not.
template <typename Node>
auto shift_of(Node& node) -> decltype(&std::get<Subquery>(node).shift) {
  if (auto* vector = std::get_if<VectorSelector>(&node)) return &vector->shift;
  if (auto* range = std::get_if<RangeSelector>(&node)) return &range->shift;
  auto* subquery = std::get_if<Subquery>(&node);
  return subquery != nullptr ? &subquery->shift : nullptr;
}

}  // namespace sketchcar
