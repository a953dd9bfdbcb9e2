#include "sidecar/api/query_limits.h"

#include "config/settings.h"
#include "promql/model/allowance.h"
#include "promql/model/go_regex.h"
#include "promql/parser/inspect.h"
#include "promql/parser/lexer.h"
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

/// Known before any of it is taken.
std::size_t bytes_to_parse(std::string_view text, PrometheusVersion version) {
  constexpr std::size_t kBytesPerToken =
      512;                            // With its share of the stack, and of the routes planned for it.
  constexpr std::size_t kCopies = 6;  // Of strings: parsed, printed as a shape, and sent upstream.
  std::size_t bytes = kCopies * text.size();
  Lexer lexer(text, version);
  for (bool is_regex = false;
       lexer.peek().kind != TokenKind::kEnd && lexer.peek().kind != TokenKind::kInvalid;) {
    bytes += kBytesPerToken + (is_regex ? regex_bytes(lexer.peek().string) : 0);
    is_regex = lexer.at("=~") || lexer.at("!~");
    lexer.take();
  }
  return bytes;
}

}  // namespace

Result<ExprPtr> parse_within(const LimitSettings& limits, std::string_view text, PrometheusVersion version,
                             Allowance* allowance) {
  if (text.size() > limits.max_query_bytes) {
    return make_error(ErrorCode::kTooLarge, "the query has {} bytes, and limits.max_query_bytes is {}",
                      text.size(), limits.max_query_bytes);
  }
  if (allowance != nullptr) RETURN_IF_ERROR(allowance->keep(bytes_to_parse(text, version)));
  ASSIGN_OR_RETURN(ExprPtr expr, parse_query(text, version));
  RETURN_IF_ERROR(check_tree(*expr, 0, limits));
  return expr;
}

}  // namespace sketchcar
