#include "promql/parser/number_literal.h"

#include <charconv>

#include "promql/model/ascii.h"
#include "promql/model/number_text.h"
#include "promql/model/time_text.h"

namespace sketchcar {
namespace {

// Nothing valid has a letter, digit or point right after a literal, so all of those belong to it.
std::string_view literal_text(std::string_view text) {
  const bool is_hex = has_hex_prefix(text);
  std::size_t size = 1;
  for (; size < text.size(); ++size) {
    const char c = text[size];
    const bool signs_exponent = (c == '+' || c == '-') && !is_hex && to_lower(text[size - 1]) == 'e';
    if (!is_word_character(c) && c != '.' && !signs_exponent) break;
  }
  return text.substr(0, size);
}

// Go's integer syntax, in which a leading zero means octal, is tried before its float syntax.
std::optional<double> parse_prefixed_integer(std::string_view text) {
  if (text[0] != '0' || text.ends_with('_') || text.find("__") != std::string_view::npos) return std::nullopt;
  const bool is_hex = has_hex_prefix(text);
  std::string digits(text.substr(is_hex ? 2 : 0));
  std::erase(digits, '_');
  std::int64_t value = 0;
  const char* const end = digits.data() + digits.size();
  const auto read = std::from_chars(digits.data(), end, value, is_hex ? 16 : 8);
  return read.ec == std::errc() && read.ptr == end ? std::optional(static_cast<double>(value)) : std::nullopt;
}

// Since 2.54, Prometheus's lexer takes an `e` in these places for the start of an exponent.
bool is_ambiguous_hex(std::string_view text) {
  if (!has_hex_prefix(text)) return false;
  const std::string_view digits = text.substr(text.find('_') == 2 ? 3 : 2);
  for (std::size_t at = 1; at < digits.size(); ++at) {
    if (to_lower(digits[at]) == 'e' && (at == 1 || digits[at - 1] == '_')) return true;
  }
  return false;
}

std::string_view numeric_prefix(std::string_view text, PrometheusVersion version) {
  const std::string_view allowed = has_hex_prefix(text) ? "_0123456789.abcdefABCDEFxX" : "_0123456789.eE+-";
  return text.substr(0, text.find_first_not_of(allowed.substr(version < kDurationsAreNumbers ? 1 : 0)));
}

Result<NumericLiteral> read_duration(std::string_view text) {
  ASSIGN_OR_RETURN(const Millis duration, parse_duration(text));
  const Millis whole_seconds = duration / kSecond;
  const double seconds = static_cast<double>(whole_seconds) + static_cast<double>(duration % kSecond) / 1000;
  return NumericLiteral{text.size(), seconds, duration};
}

}  // namespace

Result<NumericLiteral> read_numeric_literal(std::string_view text, PrometheusVersion version) {
  text = literal_text(text);
  const std::string_view prefix = numeric_prefix(text, version);
  if (prefix.size() < text.size()) {
    if (text.find_first_not_of("0123456789smhdwy", prefix.size()) == std::string_view::npos) {
      return read_duration(text);
    }
    return make_error(ErrorCode::kBadData, "bad number or duration syntax: {:?}", prefix);
  }
  if (version >= kDurationsAreNumbers && is_ambiguous_hex(text)) {
    return make_error(ErrorCode::kUnsupported, "ambiguous hexadecimal number {:?}; write it in decimal",
                      text);
  }
  std::optional<double> value = parse_prefixed_integer(text);
  if (!value) value = parse_float(text);
  if (!value) return make_error(ErrorCode::kBadData, "bad number or duration syntax: {:?}", text);
  return NumericLiteral{text.size(), *value};
}

}  // namespace sketchcar
