#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "promql/model/matcher.h"
#include "promql/model/time.h"

namespace sketchcar {

struct Expr;
/// Trees are immutable, so they share nodes freely. Parentheses and unary plus leave no node.
using ExprPtr = std::shared_ptr<const Expr>;

enum class ValueType { kScalar, kVector, kMatrix, kString };

/// The `offset` and `@` of a selector or subquery.
struct TimeShift {
  enum class Anchor { kNone, kTime, kStart, kEnd };
  Millis offset = 0;
  Anchor anchor = Anchor::kNone;
  Millis anchor_time = 0;  ///< With Anchor::kTime.
};

struct NumberLiteral {
  double value = 0;
};

struct StringLiteral {
  std::string value;
};

struct VectorSelector {
  Selector selector;
  TimeShift shift;
};

struct RangeSelector {
  Selector selector;
  Millis range = 0;
  TimeShift shift;
};

struct Subquery {
  ExprPtr inner;
  Millis range = 0;
  Millis step = 0;  ///< 0 where the query leaves it to Dialect::default_subquery_step.
  TimeShift shift;
};

struct Call {
  std::string function;
  std::vector<ExprPtr> arguments;
};

enum class AggregateOp {
  kSum,
  kAvg,
  kMin,
  kMax,
  kCount,
  kGroup,
  kStddev,
  kStdvar,
  kQuantile,
  kTopk,
  kBottomk,
  kCountValues,
  kLimitk,
};

struct Grouping {
  bool without = false;
  std::vector<std::string> labels;  ///< Sorted and distinct.
  friend bool operator==(const Grouping&, const Grouping&) = default;
};

struct Aggregate {
  AggregateOp op = AggregateOp::kSum;
  Grouping grouping;
  ExprPtr parameter;  ///< Null unless the operator takes one.
  ExprPtr inner;
};

enum class BinaryOp {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kModulo,
  kPower,
  kAtan2,
  kEqual,
  kNotEqual,
  kLess,
  kLessOrEqual,
  kGreater,
  kGreaterOrEqual,
  kAnd,
  kOr,
  kUnless,
};

constexpr bool is_comparison(BinaryOp op) {
  return op >= BinaryOp::kEqual && op <= BinaryOp::kGreaterOrEqual;
}
constexpr bool is_set_operator(BinaryOp op) { return op >= BinaryOp::kAnd; }

struct VectorMatching {
  enum class Group { kNone, kLeft, kRight };
  bool on = false;                  ///< Otherwise `labels` are ignored.
  std::vector<std::string> labels;  ///< Sorted and distinct.
  Group group = Group::kNone;
  std::vector<std::string> included;  ///< Copied from the "one" side.
};

struct Binary {
  BinaryOp op = BinaryOp::kAdd;
  ExprPtr left;
  ExprPtr right;
  bool returns_bool = false;
  VectorMatching matching;
};

struct Negation {
  ExprPtr inner;
};

/// A type-checked PromQL expression.
struct Expr {
  using Node = std::variant<NumberLiteral, StringLiteral, VectorSelector, RangeSelector, Subquery, Call,
                            Aggregate, Binary, Negation>;
  Node node;
  ValueType type = ValueType::kVector;

  template <typename T>
  const T* as() const {
    return std::get_if<T>(&node);
  }
};

ExprPtr make_expr(Expr::Node node, ValueType type = ValueType::kVector);

/// The direct operands, in the order in which they are written.
std::vector<ExprPtr> children(const Expr& expr);
/// A copy of `expr` with `operands` in place of children(expr).
ExprPtr with_children(const Expr& expr, std::vector<ExprPtr> operands);

}  // namespace sketchcar
