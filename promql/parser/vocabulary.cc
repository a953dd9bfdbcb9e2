#include "promql/parser/vocabulary.h"

#include <array>

#include "promql/model/ascii.h"

namespace sketchcar {
namespace {

template <std::size_t N>
using Words = std::array<std::string_view, N>;

// Each of these is in the order of its enumeration.
constexpr Words<13> kAggregateOps = {"sum",     "avg",          "min",    "max",      "count",
                                     "group",   "stddev",       "stdvar", "quantile", "topk",
                                     "bottomk", "count_values", "limitk"};
constexpr Words<16> kBinaryOps = {
    "+", "-", "*", "/", "%", "^", "atan2", "==", "!=", "<", "<=", ">", ">=", "and", "or", "unless"};
constexpr Words<4> kMatchTypes = {"=", "!=", "=~", "!~"};
constexpr Words<4> kApiNames = {"scalar", "vector", "matrix", "string"};
constexpr Words<4> kDocumentedNames = {"scalar", "instant vector", "range vector", "string"};

constexpr Words<10> kModifiers = {"by",          "without", "on",     "ignoring", "group_left",
                                  "group_right", "bool",    "offset", "start",    "end"};

template <typename Enum, std::size_t N>
std::optional<Enum> find_in(const Words<N>& words, std::string_view text) {
  const auto found = std::find(words.begin(), words.end(), text);
  return found == words.end() ? std::nullopt : std::optional(static_cast<Enum>(found - words.begin()));
}

}  // namespace

std::string_view spelling(AggregateOp op) { return kAggregateOps[static_cast<std::size_t>(op)]; }
std::string_view spelling(BinaryOp op) { return kBinaryOps[static_cast<std::size_t>(op)]; }
std::string_view spelling(MatchType type) { return kMatchTypes[static_cast<std::size_t>(type)]; }
std::string_view api_name(ValueType type) { return kApiNames[static_cast<std::size_t>(type)]; }
std::string_view documented_name(ValueType type) { return kDocumentedNames[static_cast<std::size_t>(type)]; }

std::optional<AggregateOp> find_aggregate_op(std::string_view text) {
  return find_in<AggregateOp>(kAggregateOps, text);
}
std::optional<BinaryOp> find_binary_op(std::string_view text) { return find_in<BinaryOp>(kBinaryOps, text); }
std::optional<MatchType> find_match_type(std::string_view text) {
  return find_in<MatchType>(kMatchTypes, text);
}

int precedence(BinaryOp op) {
  if (op == BinaryOp::kOr) return 1;
  if (is_set_operator(op)) return 2;
  if (is_comparison(op)) return 3;
  if (op == BinaryOp::kAdd || op == BinaryOp::kSubtract) return 4;
  return op == BinaryOp::kPower ? kPowerPrecedence : 5;
}

std::optional<ValueType> parameter_type(AggregateOp op) {
  switch (op) {
    case AggregateOp::kQuantile:
    case AggregateOp::kLimitk:
    case AggregateOp::kTopk:
    case AggregateOp::kBottomk: return ValueType::kScalar;
    case AggregateOp::kCountValues: return ValueType::kString;
    default: return std::nullopt;
  }
}

std::string_view find_keyword(std::string_view word) {
  using List = std::span<const std::string_view>;
  for (const List keywords : {List(kAggregateOps), List(kModifiers), List(kBinaryOps)}) {
    for (const std::string_view keyword : keywords) {
      if (equals_ignoring_case(word, keyword)) return keyword;
    }
  }
  return {};
}

bool is_number_word(std::string_view word) {
  return equals_ignoring_case(word, "inf") || equals_ignoring_case(word, "nan");
}

}  // namespace sketchcar
