#include "precompute/sketches/bucket_mapping.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <mutex>

namespace sketchcar {
namespace {

/// The table is this many bits finer than a bucket, which is how close a cut comes to the ideal one.
constexpr unsigned kExtraTableBits = 3;
/// Leaves room for rounding in interpolation, and in whatever checks the bound.
constexpr double kSafety = 1 - 1e-6;

/// The fewest bits b for which 2^-b <= alpha.
unsigned bits_for(double alpha) { return static_cast<unsigned>(-std::ilogb(alpha * kSafety)); }

Estimate from_bits(std::uint64_t value, std::uint64_t low, std::uint64_t high) {
  return {std::bit_cast<double>(value), std::bit_cast<double>(low), std::bit_cast<double>(high)};
}

}  // namespace

const BucketMapping& BucketMapping::shared(double alpha) {
  thread_local const BucketMapping* last = nullptr;
  if (last != nullptr && last->alpha_ == alpha) return *last;
  static std::mutex mutex;
  // Never destroyed, since other threads may still hold sketches as the process exits.
  static auto* const mappings = new std::map<double, BucketMapping>;
  const std::lock_guard lock(mutex);
  last = &mappings->try_emplace(alpha, alpha).first->second;
  return *last;
}

BucketMapping::BucketMapping(double alpha)
    : alpha_(alpha),
      subnormal_bits_(bits_for(alpha)),
      table_shift_(kMantissaBits - subnormal_bits_ - kExtraTableBits) {
  // In units of one table entry, an octave runs from `size` to twice that.
  const std::uint64_t size = std::uint64_t{1} << (kMantissaBits - table_shift_);
  const double gamma = (1 + alpha * kSafety) / (1 - alpha * kSafety);
  for (std::uint64_t from = size; from < 2 * size;) {
    const std::uint64_t to =
        std::min(2 * size, static_cast<std::uint64_t>(static_cast<double>(from) * gamma));
    // The harmonic mean is as far, relatively, from one end as from the other. `size` being a power of two,
    // its mantissa is the same in these units as in any octave.
    const double middle = static_cast<double>(2 * from * to) / static_cast<double>(from + to);
    cut_of_.resize(to - size, static_cast<std::uint16_t>(cuts_.size()));
    cuts_.push_back({.value = std::bit_cast<std::uint64_t>(middle) & kMantissaMask,
                     .low = (from - size) << table_shift_,
                     .high = ((to - size) << table_shift_) - 1});
    from = to;
  }
  cuts_per_octave_ = static_cast<std::uint32_t>(cuts_.size());
  first_normal_key_ = subnormal_key_of(kMantissaMask) + 1;
  infinity_key_ = static_cast<std::int32_t>(first_normal_key_ + kNormalExponents * cuts_per_octave_);
}

// Subnormals are too coarse to have a middle, so their buckets are narrow enough for the low end to serve.
std::uint32_t BucketMapping::subnormal_key_of(std::uint64_t mantissa) const {
  const auto shift = static_cast<unsigned>(std::bit_width(mantissa >> (subnormal_bits_ + 1)));
  return (shift << subnormal_bits_) + static_cast<std::uint32_t>(mantissa >> shift);
}

std::int32_t BucketMapping::unusual_key_of(double value) const {
  if (std::isnan(value)) return nan_key();
  const std::int32_t magnitude =
      std::isinf(value)
          ? infinity_key_
          : static_cast<std::int32_t>(subnormal_key_of(std::bit_cast<std::uint64_t>(value) & kMantissaMask));
  return value < 0 ? -magnitude : magnitude;
}

Estimate BucketMapping::positive_bucket(std::uint32_t key) const {
  if (key < first_normal_key_) {
    const unsigned shift = std::max(key >> subnormal_bits_, 1U) - 1;
    const std::uint64_t leading = key - (shift << subnormal_bits_);
    return from_bits(leading << shift, leading << shift, ((leading + 1) << shift) - 1);
  }
  if (key == static_cast<std::uint32_t>(infinity_key_)) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    return {kInfinity, kInfinity, kInfinity};
  }
  const std::uint64_t exponent = std::uint64_t{(key - first_normal_key_) / cuts_per_octave_ + 1}
                                 << kMantissaBits;
  const Cut& cut = cuts_[(key - first_normal_key_) % cuts_per_octave_];
  return from_bits(exponent | cut.value, exponent | cut.low, exponent | cut.high);
}

Estimate BucketMapping::bucket(std::int32_t key) const {
  if (key >= 0) return positive_bucket(static_cast<std::uint32_t>(key));
  if (key == nan_key()) {
    constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
    return {kNan, kNan, kNan};
  }
  const Estimate mirrored = positive_bucket(static_cast<std::uint32_t>(-key));
  return {-mirrored.value, -mirrored.high, -mirrored.low};
}

}  // namespace sketchcar
