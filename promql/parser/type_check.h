#pragma once

#include <optional>
#include <span>
#include <string>

#include "promql/parser/ast.h"
#include "promql/parser/signatures.h"

namespace sketchcar {

/// An expression, with what the parser knows of how it was written.
struct Parsed {
  ExprPtr expr;
  std::size_t offset = 0;
  int height = 1;  ///< Of its tree.
  bool in_parentheses = false;
  bool has_plus_sign = false;
};

/// Why well-formed text is not a valid query, in Prometheus's words.
struct TypeFault {
  std::size_t offset = 0;
  Error error;
};
using TypeCheck = std::optional<TypeFault>;

/// `name` is the metric name written before the braces, if any, and `matchers` are those within them.
TypeCheck check_selector(std::string_view name, std::span<const Matcher> matchers, std::size_t offset);
TypeCheck check_subquery(const Parsed& inner);
TypeCheck check_sign(const Parsed& inner, std::size_t offset);
TypeCheck check_call(const Signature& signature, std::span<const Parsed> arguments, std::size_t offset);
/// Requires as many arguments as `op` takes.
TypeCheck check_aggregate(AggregateOp op, std::span<const Parsed> arguments);
TypeCheck check_binary(const Binary& binary, const Parsed& left, const Parsed& right,
                       std::size_t operator_offset);

}  // namespace sketchcar
