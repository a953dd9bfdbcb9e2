#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "promql/model/dialect.h"
#include "promql/model/result.h"

namespace sketchcar {

class Allowance;

/// From then on, a duration may call step() and its like.
constexpr PrometheusVersion kDurationFunctions{3, 6};

enum class TokenKind {
  kEnd,
  kInvalid,
  kSymbol,
  kKeyword,
  kIdentifier,
  kMetricIdentifier,  ///< Has a colon.
  kNumber,
  kDuration,
  kString,
};

struct Token {
  TokenKind kind = TokenKind::kEnd;
  std::size_t offset = 0;
  std::string_view text;      ///< As written.
  std::string_view spelling;  ///< Of a symbol or keyword, in lower case. Otherwise empty.
  std::string string;         ///< The value of a string.
  double number = 0;          ///< The value of a number, or a duration in seconds.
  Millis duration = 0;
};

/// Cuts a query into tokens, one ahead of the parser, and words the errors of both.
class Lexer {
 public:
  /// `query` must outlive the lexer and its tokens. `allowance`, if given, is charged for each token with all
  /// that will be made of it, and one that it refuses is invalid.
  Lexer(std::string_view query, PrometheusVersion version, Allowance* allowance = nullptr);

  PrometheusVersion version() const { return version_; }
  const Token& peek() const { return token_; }
  bool at(std::string_view spelling) const { return token_.spelling == spelling; }

  /// Never moves past the end or an invalid token.
  Token take();
  /// Takes the next token if it is this symbol or keyword.
  bool accept(std::string_view spelling);

  /// `cause`, worded as "1:5: parse error: ...".
  Error error_at(std::size_t offset, const Error& cause) const;
  Error error_at(std::size_t offset, std::string message) const;
  /// Says that the next token does not belong here or, if it is invalid, why.
  Error unexpected(std::string_view context = {}, std::string_view expected = {}) const;

 private:
  void advance();
  void skip_blanks();
  Status scan();
  Status scan_end();
  Status scan_word();
  Status scan_number();
  Status scan_string();
  Status scan_symbol();
  Status track_nesting(char symbol);
  Error unexpected_character(std::string_view where, std::size_t skipped = 0) const;
  void emit(TokenKind kind, std::size_t size);

  std::string_view query_;
  PrometheusVersion version_;
  Allowance* allowance_;
  std::string_view rest_;
  Token token_;
  std::optional<Error> failure_;
  std::size_t open_parentheses_ = 0;
  bool in_braces_ = false;
  bool in_brackets_ = false;
  bool awaits_range_ = false;  // Within brackets, before the first number.
};

}  // namespace sketchcar
