#include "promql/parser/lexer.h"

#include "promql/model/allowance.h"
#include "promql/model/ascii.h"
#include "promql/model/go_regex.h"
#include "promql/model/number_text.h"
#include "promql/model/utf8.h"
#include "promql/parser/number_literal.h"
#include "promql/parser/string_literal.h"
#include "promql/parser/vocabulary.h"

namespace sketchcar {
namespace {

Error bad_syntax(std::string message) { return {ErrorCode::kBadData, std::move(message)}; }

bool is_one_of(char c, std::string_view set) { return std::find(set.begin(), set.end(), c) != set.end(); }

std::string describe(const Token& token) {
  switch (token.kind) {
    case TokenKind::kEnd: return "end of input";
    case TokenKind::kIdentifier: return "identifier " + quote(token.text);
    case TokenKind::kMetricIdentifier: return "metric identifier " + quote(token.text);
    case TokenKind::kNumber: return "number " + quote(token.text);
    case TokenKind::kDuration: return "duration " + quote(token.text);
    case TokenKind::kString: return "string " + quote(token.text);
    default: break;
  }
  if (find_binary_op(token.spelling) || is_one_of(token.text.back(), "~@")) {
    return fmt::format("<op:{}>", token.text);
  }
  if (find_aggregate_op(token.spelling)) return fmt::format("<aggr:{}>", token.text);
  const bool is_modifier =
      token.kind == TokenKind::kKeyword && token.spelling != "start" && token.spelling != "end";
  return is_modifier ? fmt::format("<{}>", token.text) : quote(token.text);
}

}  // namespace

Lexer::Lexer(std::string_view query, PrometheusVersion version, Allowance* allowance)
    : query_(query), version_(version), allowance_(allowance), rest_(query) {
  advance();
}

Token Lexer::take() {
  Token taken = std::move(token_);
  advance();
  return taken;
}

bool Lexer::accept(std::string_view spelling) {
  if (!at(spelling)) return false;
  advance();
  return true;
}

Error Lexer::error_at(std::size_t offset, const Error& cause) const {
  const std::string_view before = query_.substr(0, offset);
  const std::size_t line_start = before.rfind('\n') + 1;  // npos wraps to 0.
  return make_error(cause.code, "{}:{}: parse error: {}", 1 + std::count(before.begin(), before.end(), '\n'),
                    1 + offset - line_start, cause.message);
}

Error Lexer::error_at(std::size_t offset, std::string message) const {
  return error_at(offset, bad_syntax(std::move(message)));
}

Error Lexer::unexpected(std::string_view context, std::string_view expected) const {
  if (failure_) return *failure_;
  return error_at(token_.offset,
                  fmt::format("unexpected {}{}{}{}{}", describe(token_), context.empty() ? "" : " in ",
                              context, expected.empty() ? "" : ", expected ", expected));
}

void Lexer::advance() {
  constexpr std::size_t kBytesPerToken =
      512;  // With its share of the stack, and of the routes planned for it.
  if (failure_) return;
  skip_blanks();
  const bool is_regex = at("=~") || at("!~");
  token_ = {.offset = query_.size() - rest_.size()};
  if (const Status scanned = scan(); !scanned.ok()) {
    failure_ = error_at(token_.offset, scanned.error());
  } else if (allowance_ != nullptr) {
    const Status& kept = allowance_->keep(kBytesPerToken + (is_regex ? regex_bytes(token_.string) : 0));
    if (!kept.ok()) failure_ = kept.error();
  }
  if (failure_) token_ = {.kind = TokenKind::kInvalid, .offset = token_.offset};
}

void Lexer::skip_blanks() {
  while (!rest_.empty()) {
    if (is_one_of(rest_[0], " \t\n\r")) {
      rest_.remove_prefix(1);
    } else if (rest_[0] == '#' && !awaits_range_) {
      rest_.remove_prefix(std::min(rest_.find_first_of("\r\n"), rest_.size()));
    } else {
      return;
    }
  }
}

Status Lexer::scan() {
  if (rest_.empty()) return scan_end();
  const char c = rest_[0];
  if (!in_braces_ && (is_digit(c) || (c == '.' && rest_.size() > 1 && is_digit(rest_[1]))))
    return scan_number();
  const bool may_be_function = is_letter(c) && version_ >= kDurationFunctions;
  if (awaits_range_ && !is_one_of(c, "+-(]") && !may_be_function)
    return unexpected_character(" in duration expression");
  if (is_letter(c) || c == '_' || (c == ':' && !in_braces_ && !in_brackets_)) return scan_word();
  return is_one_of(c, "\"'`") ? scan_string() : scan_symbol();
}

Status Lexer::scan_end() {
  if (in_braces_) return bad_syntax("unexpected end of input inside braces");
  if (open_parentheses_ > 0) return bad_syntax("unclosed left parenthesis");
  if (in_brackets_) return bad_syntax("unclosed left bracket");
  emit(TokenKind::kEnd, 0);
  return {};
}

Status Lexer::scan_word() {
  const auto continues = [this](char c) { return is_word_character(c) || (c == ':' && !in_braces_); };
  emit(TokenKind::kIdentifier, std::find_if_not(rest_.begin(), rest_.end(), continues) - rest_.begin());
  if (in_braces_) return {};
  awaits_range_ = false;
  token_.spelling = find_keyword(token_.text);
  if (!token_.spelling.empty()) {
    token_.kind = TokenKind::kKeyword;
  } else if (is_number_word(token_.text)) {
    token_.kind = TokenKind::kNumber;
    token_.number = *parse_float(token_.text);
  } else if (token_.text.find(':') != std::string_view::npos) {
    token_.kind = TokenKind::kMetricIdentifier;
  }
  return {};
}

Status Lexer::scan_number() {
  ASSIGN_OR_RETURN(const NumericLiteral literal, read_numeric_literal(rest_, version_));
  emit(literal.duration ? TokenKind::kDuration : TokenKind::kNumber, literal.size);
  token_.number = literal.value;
  token_.duration = literal.duration.value_or(0);
  awaits_range_ = false;
  return {};
}

Status Lexer::scan_string() {
  ASSIGN_OR_RETURN(const std::size_t size, read_string_literal(rest_, token_.string));
  emit(TokenKind::kString, size);
  return {};
}

Status Lexer::scan_symbol() {
  const char c = rest_[0];
  const char next = rest_.size() > 1 ? rest_[1] : '\0';
  bool is_pair = false;
  if (in_braces_) {
    if (!is_one_of(c, ",=!}")) return unexpected_character(" inside braces");
    is_pair = (is_one_of(c, "=!") && next == '~') || (c == '!' && next == '=');
    if (c == '!' && !is_pair) return unexpected_character(" after '!' inside braces", 1);
  } else {
    if (!is_one_of(c, "(),{[]:+-*/%^=!<>@")) return unexpected_character("");
    is_pair = is_one_of(c, "=!<>") && next == '=';
    if (c == '!' && !is_pair) return unexpected_character(" after '!'", 1);
    if (c == '=' && next == '~') return unexpected_character(" after '='", 1);
  }
  RETURN_IF_ERROR(track_nesting(c));
  emit(TokenKind::kSymbol, is_pair ? 2 : 1);
  token_.spelling = token_.text;
  return {};
}

Status Lexer::track_nesting(char symbol) {
  if (symbol == '(') ++open_parentheses_;
  if (symbol == ')' && open_parentheses_-- == 0) {
    ++token_.offset;  // Prometheus points just past it.
    return bad_syntax("unexpected right parenthesis ')'");
  }
  if (symbol == ']' && !in_brackets_) return bad_syntax("unexpected right bracket ']'");
  if (symbol == '[' || symbol == ']') awaits_range_ = in_brackets_ = symbol == '[';
  if (symbol == '{' || symbol == '}') in_braces_ = symbol == '{';
  return {};
}

Error Lexer::unexpected_character(std::string_view where, std::size_t skipped) const {
  const std::string_view rest = rest_.substr(skipped);
  const std::string quoted = quote(rest.substr(0, std::max<std::size_t>(utf8_character_size(rest), 1)));
  const std::string shown = rest.starts_with('"') ? "\"" : quoted.substr(1, quoted.size() - 2);
  return make_error(ErrorCode::kBadData, "unexpected character{}: '{}'", where, shown);
}

void Lexer::emit(TokenKind kind, std::size_t size) {
  token_.kind = kind;
  token_.text = rest_.substr(0, size);
  rest_.remove_prefix(size);
}

}  // namespace sketchcar
