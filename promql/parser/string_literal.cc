#include "promql/parser/string_literal.h"

#include "promql/model/ascii.h"
#include "promql/model/utf8.h"

namespace sketchcar {
namespace {

constexpr std::string_view kEscapeLetters = "abfnrtv\\";
constexpr std::string_view kEscapedBytes = "\a\b\f\n\r\t\v\\";

Error bad_string(std::string_view message) { return {ErrorCode::kBadData, std::string(message)}; }

std::string describe_byte(char byte) {
  const auto code = static_cast<unsigned char>(byte);
  return code >= ' ' && code <= '~' ? fmt::format("U+{:04X} '{}'", code, byte)
                                    : fmt::format("U+{:04X}", code);
}

// The size of the first character, or 0 where Prometheus's lexer refuses it. That cannot tell a written
// U+FFFD from a decoding error.
std::size_t writable_size(std::string_view text) {
  return text.starts_with(kReplacementCharacter) ? 0 : utf8_character_size(text);
}

Result<char32_t> read_digits(std::string_view& rest, std::size_t count, char32_t base) {
  char32_t value = 0;
  for (; count > 0; --count, rest.remove_prefix(1)) {
    if (rest.empty()) return bad_string("escape sequence not terminated");
    const char c = to_lower(rest[0]);
    const char32_t digit = is_digit(c) ? c - '0' : is_hex_digit(c) ? c - 'a' + 10 : base;
    if (digit >= base)
      return bad_string("illegal character " + describe_byte(rest[0]) + " in escape sequence");
    value = value * base + digit;
  }
  return value;
}

// `rest` starts after the backslash.
Status read_escape(std::string_view& rest, char delimiter, std::string& value) {
  if (rest.empty()) return bad_string("escape sequence not terminated");
  const char letter = rest[0];
  const bool is_octal = letter >= '0' && letter <= '7';
  if (!is_octal) rest.remove_prefix(1);
  if (const std::size_t at = kEscapeLetters.find(letter);
      at != std::string_view::npos || letter == delimiter) {
    value += letter == delimiter ? letter : kEscapedBytes[at];
    return {};
  }
  const std::size_t digits = is_octal ? 3 : letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
  if (digits == 0) return bad_string("unknown escape sequence " + describe_byte(letter));
  ASSIGN_OR_RETURN(const char32_t code, read_digits(rest, digits, is_octal ? 8 : 16));
  const bool is_byte = digits < 4;
  if (code > (is_byte ? 0xFF : kLastCodePoint) || is_surrogate(code)) {
    return bad_string("escape sequence is an invalid Unicode code point");
  }
  if (is_byte) {
    value += static_cast<char>(code);
  } else {
    append_utf8(value, code);
  }
  return {};
}

// Moves the printable ASCII that starts `rest`, up to a backslash or `delimiter`, to `out`.
void move_plain_run(std::string_view& rest, char delimiter, std::string& out) {
  const auto is_plain = [delimiter](char c) { return c >= ' ' && c <= '~' && c != '\\' && c != delimiter; };
  const auto size = std::find_if_not(rest.begin(), rest.end(), is_plain) - rest.begin();
  out += rest.substr(0, size);
  rest.remove_prefix(size);
}

}  // namespace

Result<std::size_t> read_string_literal(std::string_view text, std::string& value) {
  const char delimiter = text[0];
  const bool is_raw = delimiter == '`';
  std::string_view rest = text.substr(1);
  while (true) {
    move_plain_run(rest, delimiter, value);
    if (rest.empty() || (rest[0] == '\n' && !is_raw)) {
      return bad_string(is_raw ? "unterminated raw string" : "unterminated quoted string");
    }
    if (rest[0] == delimiter) return text.size() - rest.size() + 1;
    if (rest[0] == '\\' && !is_raw) {
      rest.remove_prefix(1);
      RETURN_IF_ERROR(read_escape(rest, delimiter, value));
      continue;
    }
    const std::size_t size = writable_size(rest);
    if (size == 0) return bad_string("invalid UTF-8 rune");
    value += rest.substr(0, size);
    rest.remove_prefix(size);
  }
}

std::string quote(std::string_view value) {
  std::string literal = "\"";
  for (move_plain_run(value, '"', literal); !value.empty(); move_plain_run(value, '"', literal)) {
    const std::size_t size = std::max<std::size_t>(writable_size(value), 1);
    if (size > 1) {
      literal += value.substr(0, size);
    } else if (const std::size_t at = kEscapedBytes.find(value[0]); at != std::string_view::npos) {
      literal += {'\\', kEscapeLetters[at]};
    } else {
      literal += value[0] == '"' ? "\\\"" : fmt::format("\\x{:02x}", static_cast<unsigned char>(value[0]));
    }
    value.remove_prefix(size);
  }
  return literal + '"';
}

}  // namespace sketchcar
