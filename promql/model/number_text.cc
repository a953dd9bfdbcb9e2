#include "promql/model/number_text.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <limits>

#include "promql/model/ascii.h"
#include "promql/model/cpu_dispatch.h"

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

constexpr std::size_t kMostValues = SampleValueTexts::kMostValues;

/// Each is exact.
constexpr std::array<double, 23> kPowersOfTen = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                 1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                                 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

/// None for a whole number, and for a fraction so many that the neighbouring doubles are 1 to 10 of the last
/// place away. There are -1 from 2^53 on, and below 1e-6.
[[gnu::always_inline]] inline int places_for(double magnitude) {
  const int fraction_bits = 1075 - static_cast<int>(std::bit_cast<std::uint64_t>(magnitude) >> 52U);
  const int is_fraction = -static_cast<int>(std::trunc(magnitude) != magnitude);
  const int is_unusual =
      -static_cast<int>(fraction_bits < 0) | (is_fraction & -static_cast<int>(magnitude < 1e-6));
  constexpr int kLogOfTwo = 78'913;  // Times 2^18.
  return (((fraction_bits * kLogOfTwo >> 18) + 1) & is_fraction) | is_unusual;
}

// Sets three groups of eight digits for each value: the fewest that read back as it, and then zeros. At these
// places, at most one multiple of ten does read back; failing that, the nearest number does (Giulietti, "The
// Schubfach way to render doubles", 2020). A fused multiply-add keeps every step exact. No multiple of ten
// lies midway between two doubles, and a power of two, whose lower neighbour is nearer, is one itself.
SKETCHCAR_CPU_CLONES void find_digits(std::span<const double> values, std::int32_t* __restrict eights,
                                      int* __restrict places) {
  constexpr double kEight = 1e8;
  constexpr std::uint64_t kExponentBits = 0x7ff0000000000000;
  std::array<double, kMostValues> scales;
  for (std::size_t i = 0; i < values.size(); ++i) places[i] = places_for(std::abs(values[i]));
  for (std::size_t i = 0; i < values.size(); ++i) scales[i] = kPowersOfTen[std::max(places[i], 0)];
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double magnitude = std::abs(values[i]) < 0x1p53 ? std::abs(values[i]) : 0;
    const double scaled = magnitude * scales[i];
    const double error = std::fma(magnitude, scales[i], -scaled);
    const double half_gap =
        std::bit_cast<double>(std::bit_cast<std::uint64_t>(magnitude) & kExponentBits) * 0x1p-53 * scales[i];

    const double upper = std::floor(scaled * (1 / kEight));
    const double nearest = std::fma(-upper, kEight, scaled) + std::nearbyint(error);
    const double rest = error - std::nearbyint(error);
    const double ten = 10 * std::nearbyint((nearest + rest) * 0.1);
    const double lower = std::abs(nearest - ten + rest) < half_gap ? ten : nearest;

    const double carry = std::floor((lower + 0.5) * (1 / kEight));
    const double top = std::floor((upper + carry + 0.5) * (1 / kEight));
    eights[3 * i] = static_cast<std::int32_t>(top);
    eights[3 * i + 1] = static_cast<std::int32_t>(upper + carry - top * kEight);
    eights[3 * i + 2] = static_cast<std::int32_t>(lower - carry * kEight);
  }
}

/// Writes each number as its quotient and remainder.
template <unsigned kDivisor, typename Number, typename Half>
[[gnu::always_inline]] inline void halve(const Number* numbers, std::size_t count, Half* __restrict halves,
                                         Half zero = 0) {
  for (std::size_t i = 0; i < count; ++i) {
    halves[2 * i] = static_cast<Half>(zero + numbers[i] / kDivisor);
    halves[2 * i + 1] = static_cast<Half>(zero + numbers[i] % kDivisor);
  }
}

SKETCHCAR_CPU_CLONES void spell(std::span<const std::int32_t> eights, char* __restrict digits) {
  std::array<std::uint16_t, 6 * kMostValues> fours;
  std::array<std::uint16_t, 12 * kMostValues> twos;
  halve<10'000>(eights.data(), eights.size(), fours.data());
  halve<100>(fours.data(), 2 * eights.size(), twos.data());
  halve<10>(twos.data(), 4 * eights.size(), digits, '0');
}

char* write_scientific(char* out, double value) {
  return std::to_chars(out, out + kMaxSampleValueSize, value, std::chars_format::scientific).ptr;
}

/// Pads the shortest digits of a value that is very small or very large. std::to_chars would go on to give
/// the true digits of a large one.
std::string padded(double value) {
  std::array<char, kMaxSampleValueSize> text;
  char* const end = write_scientific(text.data(), std::abs(value));
  char* const mark = std::find(text.data(), end, 'e');
  int exponent = 0;
  std::from_chars(mark + 2, end, exponent);
  const std::string sign = value < 0 ? "-" : "";
  const std::string digits(text.data(), std::remove(text.data(), mark, '.'));
  return mark[1] == '+' ? sign + digits + std::string(exponent + 1 - digits.size(), '0')
                        : sign + "0." + std::string(exponent - 1, '0') + digits;
}

bool has_exponent(double value) {
  return std::isfinite(value) && value != 0 && (std::abs(value) < 1e-6 || std::abs(value) >= 1e21);
}

}  // namespace

std::optional<double> parse_float(std::string_view text) {
  if (equals_ignoring_case(text, "nan")) return std::numeric_limits<double>::quiet_NaN();
  const bool is_negative = text.starts_with('-');
  if (is_negative || text.starts_with('+')) text.remove_prefix(1);
  const std::optional<double> magnitude = parse_magnitude(text);
  return magnitude && is_negative ? -*magnitude : magnitude;
}

std::string format_plain_float(double value) {
  std::array<char, kSampleValueScratch> text;
  return has_exponent(value) ? padded(value)
                             : std::string(text.data(), write_sample_value(text.data(), value));
}

char* write_sample_value(char* out, double value) { return SampleValueTexts({&value, 1}).write(out, 0); }

SampleValueTexts::SampleValueTexts(std::span<const double> values) : values_(values) {
  std::array<std::int32_t, 3 * kMostValues> eights;
  find_digits(values, eights.data(), places_.data());
  spell(std::span(eights).first(3 * values.size()), digits_.data());
}

char* SampleValueTexts::write_unusual(char* out, double value) {
  if (std::isfinite(value))
    return has_exponent(value) ? write_scientific(out, value) : std::ranges::copy(padded(value), out).out;
  return std::ranges::copy(std::string_view(std::isnan(value) ? "NaN"
                                            : value > 0       ? "+Inf"
                                                              : "-Inf"),
                           out)
      .out;
}

}  // namespace sketchcar
