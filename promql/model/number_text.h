#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace sketchcar {

/// Reads what Go's ParseFloat does, "+Inf" and "NaN" included: `le` labels and the API's values.
std::optional<double> parse_float(std::string_view text);

/// The shortest digits that read back as `value`, never with an exponent: count_values' label.
std::string format_plain_float(double value);

/// The most that write_sample_value() leaves, and how far past `out` it may scribble.
constexpr std::size_t kMaxSampleValueSize = 25;
constexpr std::size_t kSampleValueScratch = 64;

/// Writes `value` as the API does in vectors and matrices, and returns the end: like format_plain_float(),
/// but with an exponent below 1e-6 and from 1e21.
char* write_sample_value(char* out, double value);

/// Writes a run of values as write_sample_value() does, in a third of the time: each stage of the work is
/// done for all of them at once, so that none waits for the one before.
class SampleValueTexts {
 public:
  static constexpr std::size_t kMostValues = 64;

  /// `values` must outlive this.
  explicit SampleValueTexts(std::span<const double> values);

  [[gnu::always_inline]] char* write(char* out, std::size_t index) const {
    const int places = places_[index];
    if (places < 0) [[unlikely]]
      return write_unusual(out, values_[index]);
    *out = '-';
    out += std::bit_cast<std::uint64_t>(values_[index]) >> 63U;
    const char* const end = &digits_[(index + 1) * kDigits];
    const std::uint64_t middle = load_eight(end - 16);
    const std::uint64_t last = load_eight(end - 8);
    if (places == 0) {
      const int zeros = (middle != 0 ? std::countr_zero(middle) : 64 + std::countr_zero(last)) / 8;
      const int size = std::max(16 - zeros, 1);
      std::memcpy(out, end - size, 16);
      return out + size;
    }
    const int whole = std::max((end[-17] == '0' ? 16 : 17) - places, 1);
    std::memcpy(out, end - places - whole, 16);
    out[whole] = '.';
    std::memcpy(out + whole + 1, end - places, kDigits);
    return out + whole + 1 + places -
           (last != 0 ? std::countl_zero(last) : 64 + std::countl_zero(middle)) / 8;
  }

 private:
  static_assert(std::endian::native == std::endian::little,
                "the first digit of a word must be its lowest byte");
  static constexpr std::size_t kDigits = 24;

  /// A byte for each digit's value.
  static std::uint64_t load_eight(const char* digits) {
    std::uint64_t word = 0;
    std::memcpy(&word, digits, sizeof word);
    return word ^ 0x3030303030303030;
  }
  static char* write_unusual(char* out, double value);

  std::span<const double> values_;
  std::array<int, kMostValues>
      places_;  // How many of its digits follow the point, or -1 if it has none here.
  std::array<char, (kMostValues + 1) * kDigits> digits_;
};

}  // namespace sketchcar
