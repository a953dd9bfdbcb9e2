#include "optimizer/hub_demand.h"

#include <set>

#include "precompute/leaves.h"

namespace sketchcar {

bool has_selector(const Expr& expr) { return !leaves_of(expr, kMinute, {}).empty(); }

bool is_per_series(const Expr& expr) {
  if (expr.as<Aggregate>() != nullptr) return false;
  static const std::set<std::string_view> kAcrossSeries = {
      "absent", "absent_over_time", "histogram_fraction", "histogram_quantile", "scalar",
      "sort",   "sort_by_label",    "sort_by_label_desc", "sort_desc",          "vector"};
  if (const auto* call = expr.as<Call>(); call != nullptr && kAcrossSeries.contains(call->function))
    return false;
  std::vector<ExprPtr> operands = children(expr);
  std::erase_if(operands, [](const ExprPtr& operand) { return !has_selector(*operand); });
  if (const auto* binary = expr.as<Binary>(); binary != nullptr && binary->left->type == ValueType::kVector &&
                                              binary->right->type == ValueType::kVector) {
    return false;
  }
  return operands.empty() ? has_selector(expr) : operands.size() == 1 && is_per_series(*operands[0]);
}

double gate_share(std::string_view function, double relative) {
  if (function == "avg_over_time" || function == "rate" || function == "increase") return relative / 2;
  const bool is_direct = function == "sum_over_time" || function == "count_over_time" ||
                         function == "max_over_time" || function == "min_over_time" ||
                         function == "present_over_time";
  return is_direct ? relative : 0;
}

HubDemand operand_demand(const Expr& expr, const HubDemand& demand) {
  const auto* binary = expr.as<Binary>();
  if (binary == nullptr) return demand.with(0, false);
  const bool scales = binary->op == BinaryOp::kMultiply || binary->op == BinaryOp::kDivide;
  const bool has_constant = !has_selector(*binary->left) || !has_selector(*binary->right);
  if (scales && has_constant) return demand;
  // Two errors e give 2e / (1 - e) in a ratio.
  if (scales) return demand.with(demand.relative / (2 + demand.relative), false);
  return demand.with(binary->op == BinaryOp::kAdd ? demand.relative : 0, false);
}

}  // namespace sketchcar
