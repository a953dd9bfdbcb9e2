#include "promql/parser/ast.h"

namespace sketchcar {
namespace {

// `Node` is Expr::Node, const or not.
template <typename Node, typename Visitor>
void visit_operands(Node& node, Visitor visit) {
  if (auto* subquery = std::get_if<Subquery>(&node)) {
    visit(subquery->inner);
  } else if (auto* call = std::get_if<Call>(&node)) {
    for (auto& argument : call->arguments) visit(argument);
  } else if (auto* aggregate = std::get_if<Aggregate>(&node)) {
    if (aggregate->parameter) visit(aggregate->parameter);
    visit(aggregate->inner);
  } else if (auto* binary = std::get_if<Binary>(&node)) {
    visit(binary->left);
    visit(binary->right);
  } else if (auto* negation = std::get_if<Negation>(&node)) {
    visit(negation->inner);
  }
}

}  // namespace

ExprPtr make_expr(Expr::Node node, ValueType type) {
  return std::make_shared<const Expr>(Expr{std::move(node), type});
}

std::vector<ExprPtr> children(const Expr& expr) {
  std::vector<ExprPtr> operands;
  visit_operands(expr.node, [&operands](const ExprPtr& operand) { operands.push_back(operand); });
  return operands;
}

ExprPtr with_children(const Expr& expr, std::vector<ExprPtr> operands) {
  Expr::Node node = expr.node;
  std::size_t next = 0;
  visit_operands(node, [&](ExprPtr& operand) { operand = std::move(operands.at(next++)); });
  return make_expr(std::move(node), expr.type);
}

}  // namespace sketchcar
