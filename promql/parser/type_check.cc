#include "promql/parser/type_check.h"

#include <algorithm>

#include "promql/parser/string_literal.h"
#include "promql/parser/vocabulary.h"

namespace sketchcar {
namespace {

template <typename... Args>
TypeFault fault(std::size_t offset, fmt::format_string<Args...> format, Args&&... args) {
  return {offset, make_error(ErrorCode::kBadData, format, std::forward<Args>(args)...)};
}

TypeFault wrong_type(const Parsed& operand, ValueType wanted, std::string_view context) {
  return fault(operand.offset, "expected type {} in {}, got {}", documented_name(wanted), context,
               documented_name(operand.expr->type));
}

bool is_vector(const Parsed& operand) { return operand.expr->type == ValueType::kVector; }
bool is_scalar(const Parsed& operand) { return operand.expr->type == ValueType::kScalar; }

TypeCheck check_argument_count(const Signature& signature, std::size_t count, std::size_t offset) {
  const std::size_t least = signature.min_arguments();
  const std::size_t most = signature.max_arguments();
  if (least <= count && count <= most) return std::nullopt;
  const std::string_view bound = least == most ? "" : count < least ? "at least " : "at most ";
  return fault(offset, "expected {}{} argument(s) in call to \"{}\", got {}", bound,
               count < least ? least : most, signature.name, count);
}

TypeCheck check_modifiers(const Binary& binary, bool has_only_scalars, std::size_t offset) {
  if (binary.returns_bool && !is_comparison(binary.op)) {
    return fault(offset, "bool modifier can only be used on comparison operators");
  }
  if (is_comparison(binary.op) && !binary.returns_bool && has_only_scalars) {
    return fault(offset, "comparisons between scalars must use BOOL modifier");
  }
  const VectorMatching& matching = binary.matching;
  for (const std::string& label : matching.included) {
    if (matching.on && std::binary_search(matching.labels.begin(), matching.labels.end(), label)) {
      return fault(offset, "label {} must not occur in ON and GROUP clause at once", quote(label));
    }
  }
  return std::nullopt;
}

}  // namespace

TypeCheck check_selector(std::string_view name, std::span<const Matcher> matchers, std::size_t offset) {
  if (name.empty()) {
    const auto accepts_empty = [](const Matcher& matcher) { return matcher.matches(std::string_view()); };
    if (!std::all_of(matchers.begin(), matchers.end(), accepts_empty)) return std::nullopt;
    return fault(offset, "vector selector must contain at least one non-empty matcher");
  }
  for (const Matcher& matcher : matchers) {
    if (matcher.name() != kNameLabel) continue;
    return fault(offset, "metric name must not be set twice: {} or {}", quote(name), quote(matcher.value()));
  }
  return std::nullopt;
}

TypeCheck check_subquery(const Parsed& inner) {
  if (is_vector(inner)) return std::nullopt;
  return fault(inner.offset, "subquery is only allowed on instant vector, got {} instead",
               api_name(inner.expr->type));
}

TypeCheck check_sign(const Parsed& inner, std::size_t offset) {
  if (is_scalar(inner) || is_vector(inner)) return std::nullopt;
  return fault(offset,
               "unary expression only allowed on expressions of type scalar or instant vector, got \"{}\"",
               documented_name(inner.expr->type));
}

TypeCheck check_call(const Signature& signature, std::span<const Parsed> arguments, std::size_t offset) {
  if (TypeCheck count = check_argument_count(signature, arguments.size(), offset)) return count;
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    if (const ValueType wanted = signature.argument_type(index); arguments[index].expr->type != wanted) {
      return wrong_type(arguments[index], wanted, "call to function " + quote(signature.name));
    }
  }
  // These two treat a bare selector specially. A plus sign stops that, but leaves no node in our tree.
  if ((signature.name == "timestamp" || signature.name == "absent") && arguments[0].has_plus_sign &&
      arguments[0].expr->as<VectorSelector>() != nullptr) {
    return TypeFault{arguments[0].offset,
                     make_error(ErrorCode::kUnsupported,
                                "a plus sign on the selector in {}() is not supported", signature.name)};
  }
  return std::nullopt;
}

TypeCheck check_aggregate(AggregateOp op, std::span<const Parsed> arguments) {
  if (!is_vector(arguments.back()))
    return wrong_type(arguments.back(), ValueType::kVector, "aggregation expression");
  if (const std::optional<ValueType> wanted = parameter_type(op);
      wanted && arguments[0].expr->type != wanted) {
    return wrong_type(arguments[0], *wanted, "aggregation parameter");
  }
  return std::nullopt;
}

TypeCheck check_binary(const Binary& binary, const Parsed& left, const Parsed& right,
                       std::size_t operator_offset) {
  if (TypeCheck modifiers = check_modifiers(binary, is_scalar(left) && is_scalar(right), operator_offset)) {
    return modifiers;
  }
  for (const Parsed* side : {&left, &right}) {
    if (is_scalar(*side) || is_vector(*side)) continue;
    return fault(side->offset, "binary expression must contain only scalar and instant vector types");
  }
  const bool has_scalar = is_scalar(left) || is_scalar(right);
  if (has_scalar && !binary.matching.labels.empty()) {
    return fault(left.offset, "vector matching only allowed between instant vectors");
  }
  if (!is_set_operator(binary.op)) return std::nullopt;
  if (has_scalar) {
    return fault(left.offset, "set operator \"{}\" not allowed in binary scalar expression",
                 spelling(binary.op));
  }
  if (binary.matching.group == VectorMatching::Group::kNone) return std::nullopt;
  return fault(left.offset, "no grouping allowed for \"{}\" operation", spelling(binary.op));
}

}  // namespace sketchcar
