#include "promql/parser/label_syntax.h"

#include "promql/model/utf8.h"
#include "promql/parser/string_literal.h"
#include "promql/parser/vocabulary.h"

namespace sketchcar {
namespace {

constexpr std::string_view kInMatchers = "label matching";
constexpr std::string_view kInList = "grouping opts";

bool has_utf8_names(const Lexer& lexer) { return lexer.version().major >= 3; }

bool at_quoted_name(const Lexer& lexer) {
  return lexer.peek().kind == TokenKind::kString && has_utf8_names(lexer);
}

std::string name_of(Token token) {
  return token.kind == TokenKind::kString ? std::move(token.string) : std::string(token.text);
}

Result<Matcher> parse_matcher(Lexer& lexer) {
  const bool is_quoted = at_quoted_name(lexer);
  if (!is_quoted && lexer.peek().kind != TokenKind::kIdentifier) {
    return lexer.unexpected(kInMatchers, R"(identifier or "}")");
  }
  const std::size_t offset = lexer.peek().offset;
  std::string name = name_of(lexer.take());
  const std::optional<MatchType> type = find_match_type(lexer.peek().spelling);
  if (!type && is_quoted) return Matcher::equal(std::string(kNameLabel), std::move(name));
  if (!type) return lexer.unexpected(kInMatchers, "label matching operator");
  lexer.take();
  if (lexer.peek().kind != TokenKind::kString) return lexer.unexpected(kInMatchers, "string");
  Result<Matcher> matcher = Matcher::create(std::move(name), *type, lexer.take().string, lexer.version());
  if (!matcher.ok()) return lexer.error_at(offset, matcher.error());
  return matcher;
}

Result<std::string> parse_listed_label(Lexer& lexer) {
  const TokenKind kind = lexer.peek().kind;
  const bool is_name = kind == TokenKind::kIdentifier || at_quoted_name(lexer) ||
                       (kind == TokenKind::kKeyword && !lexer.at("without")) ||
                       (kind == TokenKind::kMetricIdentifier && has_utf8_names(lexer));
  if (!is_name) return lexer.unexpected(kInList, "label");
  const std::size_t offset = lexer.peek().offset;
  std::string name = name_of(lexer.take());
  if (name.empty() || !is_valid_utf8(name)) {
    return lexer.error_at(offset, "invalid label name for grouping: " + quote(name));
  }
  return name;
}

/// `(a, "b.c")`, sorted and distinct.
Result<std::vector<std::string>> parse_label_list(Lexer& lexer) {
  if (!lexer.accept("(")) return lexer.unexpected(kInList, "\"(\"");
  std::vector<std::string> labels;
  while (!lexer.accept(")")) {
    ASSIGN_OR_RETURN(std::string label, parse_listed_label(lexer));
    labels.push_back(std::move(label));
    if (!lexer.accept(",") && !lexer.at(")")) return lexer.unexpected(kInList, "\",\" or \")\"");
  }
  std::sort(labels.begin(), labels.end());
  labels.erase(std::unique(labels.begin(), labels.end()), labels.end());
  return labels;
}

}  // namespace

Status parse_matchers(Lexer& lexer, std::vector<Matcher>& matchers) {
  lexer.take();
  while (!lexer.accept("}")) {
    ASSIGN_OR_RETURN(Matcher matcher, parse_matcher(lexer));
    matchers.push_back(std::move(matcher));
    if (!lexer.accept(",") && !lexer.at("}")) return lexer.unexpected(kInMatchers, R"("," or "}")");
  }
  return {};
}

Result<std::optional<Grouping>> parse_grouping(Lexer& lexer) {
  Grouping grouping{.without = lexer.accept("without")};
  if (!grouping.without && !lexer.accept("by")) return std::optional<Grouping>();
  ASSIGN_OR_RETURN(grouping.labels, parse_label_list(lexer));
  return std::optional(std::move(grouping));
}

Result<VectorMatching> parse_vector_matching(Lexer& lexer) {
  VectorMatching matching{.on = lexer.accept("on")};
  if (!matching.on && !lexer.accept("ignoring")) return matching;
  ASSIGN_OR_RETURN(matching.labels, parse_label_list(lexer));
  if (lexer.accept("group_left")) {
    matching.group = VectorMatching::Group::kLeft;
  } else if (lexer.accept("group_right")) {
    matching.group = VectorMatching::Group::kRight;
  }
  if (matching.group != VectorMatching::Group::kNone && lexer.at("(")) {
    ASSIGN_OR_RETURN(matching.included, parse_label_list(lexer));
  }
  return matching;
}

}  // namespace sketchcar
