#include "promql/model/number_text.h"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <limits>

#include "promql/model/ascii.h"

namespace sketchcar {
namespace {

// Go allows an underscore only between digits, or between "0x" and a digit.
std::optional<std::string> without_underscores(std::string_view text) {
  const bool is_hex = has_hex_prefix(text);
  const auto is_digit_at = [&](std::size_t at) {
    return at < text.size() && (is_hex ? at == 1 || is_hex_digit(text[at]) : is_digit(text[at]));
  };
  std::string digits;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '_') {
      digits += text[at];
    } else if (at == 0 || !is_digit_at(at - 1) || !is_digit_at(at + 1)) {
      return std::nullopt;
    }
  }
  return digits;
}

std::optional<double> parse_digits(std::string_view text) {
  const bool is_hex = has_hex_prefix(text);
  const std::string_view digits = text.substr(is_hex ? 2 : 0);
  if (digits.empty() || !(digits[0] == '.' || is_hex_digit(digits[0]))) return std::nullopt;
  if (is_hex && digits.find_first_of("pP") == std::string_view::npos) return std::nullopt;
  double value = 0;
  const char* const end = digits.data() + digits.size();
  const auto read = std::from_chars(digits.data(), end, value,
                                    is_hex ? std::chars_format::hex : std::chars_format::general);
  if (read.ptr != end) return std::nullopt;
  // from_chars fails alike on overflow and on underflow, which Go rounds to zero.
  if (read.ec != std::errc()) value = std::strtod(std::string(text).c_str(), nullptr);
  return std::isinf(value) ? std::nullopt : std::optional(value);
}

std::optional<double> parse_magnitude(std::string_view text) {
  if (equals_ignoring_case(text, "inf") || equals_ignoring_case(text, "infinity")) {
    return std::numeric_limits<double>::infinity();
  }
  if (text.find('_') == std::string_view::npos) return parse_digits(text);
  const std::optional<std::string> digits = without_underscores(text);
  return digits ? parse_digits(*digits) : std::nullopt;
}

static_assert(std::endian::native == std::endian::little, "digits are packed into words, first digit lowest");
constexpr std::uint64_t kEightDigits = 100'000'000;
constexpr std::uint64_t kAsciiZeros = 0x3030303030303030;

// One decimal digit a byte, for a number below 1e8. Each step halves every lane with one multiplication.
[[gnu::always_inline]] inline std::uint64_t spread_digits(std::uint64_t number) {
  const std::uint64_t fours = number / 10'000 | (number % 10'000) << 32U;
  const std::uint64_t hundreds = (fours * 10'486 >> 20U) & 0x0000007F0000007F;
  const std::uint64_t twos = hundreds | (fours - hundreds * 100) << 16U;
  const std::uint64_t tens = (twos * 103 >> 10U) & 0x000F000F000F000F;
  return tens | (twos - tens * 10) << 8U;
}

[[gnu::always_inline]] inline char* write_eight_digits(char* out, std::uint64_t number) {
  const std::uint64_t text = spread_digits(number) | kAsciiZeros;
  std::memcpy(out, &text, sizeof text);
  return out + sizeof text;
}

char* write_up_to_eight_digits(char* out, std::uint64_t number) {
  const std::uint64_t digits = spread_digits(number);
  const int leading_zeros = std::countr_zero(digits | std::uint64_t{1} << 56U) / 8;
  const std::uint64_t text = (digits | kAsciiZeros) >> 8 * leading_zeros;
  std::memcpy(out, &text, sizeof text);
  return out + sizeof text - leading_zeros;
}

char* write_zeros(char* out, int count) { return std::fill_n(out, count, '0'); }

constexpr std::array<std::uint64_t, 19> kPowersOfTen = [] {
  std::array<std::uint64_t, 19> powers{1};
  for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = 10 * powers[i - 1];
  return powers;
}();

// Writes 18 digits, of which the first `count` are those of `number`. Fractions have 15 to 17 digits by
// chance, so any branch on their length would often be mispredicted.
[[gnu::always_inline]] inline char* write_long_number(char* out, std::uint64_t number, int count) {
  const std::uint64_t all = number * kPowersOfTen[18 - count];
  const std::uint64_t upper = all / kEightDigits;
  const std::uint64_t top = all / (kEightDigits * kEightDigits);
  std::memcpy(out, fmt::detail::digits2(top), 2);
  write_eight_digits(write_eight_digits(out + 2, upper - top * kEightDigits), all - upper * kEightDigits);
  return out + count;
}

/// What lies before the point, or 2^53 for a magnitude past that.
std::int64_t whole_part(double magnitude) { return static_cast<std::int64_t>(std::min(0x1p53, magnitude)); }

[[gnu::always_inline]] inline char* write_plain_magnitude(char* out, double magnitude,
                                                          ShortestDigits shortest) {
  const auto [significand, exponent] = shortest;
  if (exponent >= 0) return write_zeros(write_integer(out, significand), exponent);
  const std::int64_t whole = whole_part(magnitude);
  const int digits = fmt::detail::count_digits(significand);
  if (whole > 0) {
    // Moving the whole part up by a place leaves a zero where the point goes.
    char* const end = write_long_number(out, significand + 9 * whole * kPowersOfTen[-exponent], digits + 1);
    end[exponent - 1] = '.';
    return end;
  }
  const int zeros = -exponent - digits;
  constexpr std::string_view kStart = "0.000000";
  std::memcpy(out, kStart.data(), kStart.size());
  if (zeros > 6) write_zeros(out + 2, zeros);
  return write_long_number(out + 2 + zeros, significand, digits);
}

[[gnu::always_inline]] inline char* write_plain_float(char* out, double value, ShortestDigits digits) {
  if (!std::isfinite(value)) [[unlikely]] {
    const std::string_view name = std::isnan(value) ? "NaN" : value > 0 ? "+Inf" : "-Inf";
    return std::copy(name.begin(), name.end(), out);
  }
  *out = '-';
  return write_plain_magnitude(out + (std::signbit(value) ? 1 : 0), std::abs(value), digits);
}

}  // namespace

char* write_integer(char* out, std::uint64_t number) {
  if (number < kEightDigits) return write_up_to_eight_digits(out, number);
  const std::uint64_t upper = number / kEightDigits;
  out = upper < kEightDigits
            ? write_up_to_eight_digits(out, upper)
            : write_eight_digits(write_up_to_eight_digits(out, upper / kEightDigits), upper % kEightDigits);
  return write_eight_digits(out, number % kEightDigits);
}

std::optional<double> parse_float(std::string_view text) {
  if (equals_ignoring_case(text, "nan")) return std::numeric_limits<double>::quiet_NaN();
  const bool is_negative = text.starts_with('-');
  if (is_negative || text.starts_with('+')) text.remove_prefix(1);
  const std::optional<double> magnitude = parse_magnitude(text);
  return magnitude && is_negative ? -*magnitude : magnitude;
}

std::string format_plain_float(double value) {
  constexpr std::size_t kMostZeros = 323;
  std::array<char, kMostZeros + kSampleValueScratch> text;
  return {text.data(), write_plain_float(text.data(), value, ShortestDigits::of(value))};
}

ShortestDigits ShortestDigits::of(double value) {
  const double magnitude = std::abs(value);
  const std::int64_t whole = whole_part(magnitude);
  if (static_cast<double>(whole) == magnitude || !std::isfinite(magnitude))
    return {static_cast<std::uint64_t>(whole), 0};
  // Dragonbox's digits, laid out here, take a fraction of the time of std::to_chars.
  const auto [significand, exponent] = fmt::detail::dragonbox::to_decimal(magnitude);
  return {significand, exponent};
}

char* write_sample_value(char* out, double value) {
  return write_sample_value(out, value, ShortestDigits::of(value));
}

char* write_sample_value(char* out, double value, ShortestDigits digits) {
  const double magnitude = std::abs(value);
  if ((magnitude < 1e-6 && magnitude != 0) || (magnitude >= 1e21 && !std::isinf(magnitude))) [[unlikely]] {
    return std::to_chars(out, out + kMaxSampleValueSize, value, std::chars_format::scientific).ptr;
  }
  return write_plain_float(out, value, digits);
}

}  // namespace sketchcar
