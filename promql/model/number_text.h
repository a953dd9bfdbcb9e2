#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace sketchcar {

/// Reads what Go's ParseFloat does, "+Inf" and "NaN" included: `le` labels and the API's values.
std::optional<double> parse_float(std::string_view text);

/// The shortest digits that read back as `value`, never with an exponent: count_values' label.
std::string format_plain_float(double value);

/// Returns the end, and may scribble on the first 8 bytes whatever that is.
char* write_integer(char* out, std::uint64_t number);

/// The most that write_sample_value() leaves, and how far past `out` it may scribble.
constexpr std::size_t kMaxSampleValueSize = 25;
constexpr std::size_t kSampleValueScratch = 64;

/// Writes `value` as the API does in vectors and matrices, and returns the end: like format_plain_float(),
/// but with an exponent below 1e-6 and from 1e21.
char* write_sample_value(char* out, double value);

/// The fewest digits that read back as the magnitude of a number: significand * 10^exponent.
struct ShortestDigits {
  /// Gives anything for what is not finite.
  static ShortestDigits of(double value);

  std::uint64_t significand;
  int exponent;
};
/// Finding digits takes branches that cannot be predicted, and laying them out none. So many values are
/// written sooner if the digits of all are found first.
char* write_sample_value(char* out, double value, ShortestDigits digits);

}  // namespace sketchcar
