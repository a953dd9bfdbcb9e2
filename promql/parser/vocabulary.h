#pragma once

#include <optional>
#include <string_view>

#include "promql/parser/ast.h"

namespace sketchcar {

// How PromQL spells its operators, keywords and types.

std::string_view spelling(AggregateOp op);
std::string_view spelling(BinaryOp op);
std::string_view spelling(MatchType type);

// These take lower case only.
std::optional<AggregateOp> find_aggregate_op(std::string_view text);
std::optional<BinaryOp> find_binary_op(std::string_view text);
std::optional<MatchType> find_match_type(std::string_view text);

/// From 1 for `or` to kPowerPrecedence. Only `^` groups to the right, and only it binds tighter than a sign.
int precedence(BinaryOp op);
constexpr int kPowerPrecedence = 6;

/// The type of the parameter that comes before the vector, for the operators that take one.
std::optional<ValueType> parameter_type(AggregateOp op);

/// The lower-case form of `word` if it is a keyword in any case, else empty.
std::string_view find_keyword(std::string_view word);
/// Whether `word` is "Inf" or "NaN", in any case.
bool is_number_word(std::string_view word);

std::string_view api_name(ValueType type);         // "matrix"
std::string_view documented_name(ValueType type);  // "range vector"

}  // namespace sketchcar
