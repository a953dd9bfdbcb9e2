#include "sidecar/api/query_limits.h"

#include <algorithm>

#include "config/settings.h"
#include "promql/parser/inspect.h"
#include "promql/parser/parser.h"

namespace sketchcar {
namespace {

Status check_regexes(const Selector& selector, std::size_t limit) {
  for (const Matcher& matcher : selector.matchers) {
    const bool is_regex = matcher.type() != MatchType::kEqual && matcher.type() != MatchType::kNotEqual;
    if (is_regex && matcher.value().size() > limit) {
      return make_error(ErrorCode::kTooLarge, "a regex has {} bytes, and limits.max_regex_bytes is {}",
                        matcher.value().size(), limit);
    }
  }
  return {};
}

Status check_tree(const Expr& expr, std::size_t depth, const LimitSettings& limits) {
  if (depth > limits.max_query_depth) {
    return make_error(ErrorCode::kTooLarge,
                      "the query nests or chains deeper than limits.max_query_depth, which is {}",
                      limits.max_query_depth);
  }
  if (const Selector* selector = selector_of(expr)) return check_regexes(*selector, limits.max_regex_bytes);
  for (const ExprPtr& child : children(expr)) RETURN_IF_ERROR(check_tree(*child, depth + 1, limits));
  return {};
}

}  // namespace

Result<ExprPtr> parse_within(const LimitSettings& limits, std::string_view text, PrometheusVersion version) {
  if (text.size() > limits.max_query_bytes) {
    return make_error(ErrorCode::kTooLarge, "the query has {} bytes, and limits.max_query_bytes is {}",
                      text.size(), limits.max_query_bytes);
  }
  ASSIGN_OR_RETURN(ExprPtr expr, parse_query(text, version));
  RETURN_IF_ERROR(check_tree(*expr, 0, limits));
  return expr;
}

std::size_t query_budget_bytes(std::size_t memory_limit_bytes) {
  constexpr std::size_t kLeastBytes = 64 * kMebibyte;
  return std::max(memory_limit_bytes, kLeastBytes);
}

}  // namespace sketchcar
