#include "sidecar/api/query_limits.h"

#include "config/settings.h"
#include "promql/model/allowance.h"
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
                      limits.max_query_depth.get());
  }
  if (const Selector* selector = selector_of(expr))
    return check_regexes(*selector, limits.max_regex_bytes.get());
  for (const ExprPtr& child : children(expr)) RETURN_IF_ERROR(check_tree(*child, depth + 1, limits));
  return {};
}

}  // namespace

Result<ExprPtr> parse_within(const LimitSettings& limits, std::string_view text, PrometheusVersion version,
                             Allowance* allowance) {
  if (text.size() > limits.max_query_bytes) {
    return make_error(ErrorCode::kTooLarge, "the query has {} bytes, and limits.max_query_bytes is {}",
                      text.size(), limits.max_query_bytes.get());
  }
  constexpr std::size_t kCopies = 6;  // Of strings: parsed, printed as a shape, and sent upstream.
  if (allowance != nullptr) RETURN_IF_ERROR(allowance->keep(kCopies * text.size()));
  Result<ExprPtr> expr = parse_query(text, version, allowance);
  // The parser may have found another fault with a query that was cut short.
  if (allowance != nullptr && allowance->is_spent()) return allowance->check().error();
  RETURN_IF_ERROR(expr);
  RETURN_IF_ERROR(check_tree(**expr, 0, limits));
  return expr;
}

}  // namespace sketchcar
