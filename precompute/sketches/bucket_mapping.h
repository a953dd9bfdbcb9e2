#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "precompute/sketches/ddsketch.h"

namespace sketchcar {

/// Gives every double the key of its bucket. Keys ascend with values: NaN, -Inf, the negatives, zero (whose
/// key is 0), the positives, +Inf.
///
/// Every power of two is cut at the same mantissas, found with a table of the leading bits. So a bucket is a
/// range of bit patterns: its ends are exact, and the same on every machine. That takes about 5% more buckets
/// than true logarithms would.
class BucketMapping {
 public:
  /// Built on first use and kept for the life of the process. Safe on any thread.
  static const BucketMapping& shared(double alpha);

  explicit BucketMapping(double alpha);

  double alpha() const { return alpha_; }
  bool is_key(std::int64_t key) const { return nan_key() <= key && key <= infinity_key_; }

  std::int32_t key_of(double value) const {
    const auto bits = std::bit_cast<std::uint64_t>(value);
    const auto exponent = static_cast<std::uint32_t>((bits >> kMantissaBits) & 0x7ff) - 1;
    if (exponent >= kNormalExponents) [[unlikely]] {
      return bits == 0 ? 0 : unusual_key_of(value);
    }
    const auto magnitude = static_cast<std::int32_t>(first_normal_key_ + exponent * cuts_per_octave_ +
                                                     cut_of_[(bits & kMantissaMask) >> table_shift_]);
    const std::int32_t sign = -static_cast<std::int32_t>(bits >> 63);
    return (magnitude ^ sign) - sign;
  }

  /// The least and greatest doubles with this key, and a value within alpha of all between them.
  Estimate bucket(std::int32_t key) const;

 private:
  static constexpr unsigned kMantissaBits = 52;
  static constexpr std::uint64_t kMantissaMask = (std::uint64_t{1} << kMantissaBits) - 1;
  static constexpr std::uint32_t kNormalExponents = 2046;

  struct Cut {  // Mantissas.
    std::uint64_t value;
    std::uint64_t low;
    std::uint64_t high;
  };

  std::int32_t nan_key() const { return -infinity_key_ - 1; }
  std::int32_t unusual_key_of(double value) const;
  std::uint32_t subnormal_key_of(std::uint64_t mantissa) const;
  Estimate positive_bucket(std::uint32_t key) const;

  double alpha_;
  unsigned subnormal_bits_;  // How many bits after its leading one tell a subnormal's bucket.
  unsigned table_shift_;
  std::uint32_t cuts_per_octave_ = 0;
  std::uint32_t first_normal_key_ = 0;
  std::int32_t infinity_key_ = 0;
  std::vector<std::uint16_t> cut_of_;  // By leading mantissa bits.
  std::vector<Cut> cuts_;
};

}  // namespace sketchcar
