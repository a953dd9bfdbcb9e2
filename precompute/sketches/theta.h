#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "precompute/sketches/ddsketch.h"

namespace sketchcar {

/// Counts distinct keys from those whose hashes are least (k minimum values; Bar-Yossef and others, 2002),
/// and so also the keys of unions, intersections and differences (Dasgupta, Lang, Rhodes and Thaler, 2016).
///
/// Error:   the true count lies in the interval of estimate(), except with chance `delta`. The standard error
///          is 1 / sqrt(n) of the count, where n hashes are left, so a small intersection has a wide
///          interval. Up to k keys it is off only by those whose 40-bit hashes collide.
/// Lapses:  where no hash is left of a sample. The result may then be empty or not.
/// Memory:  8 bytes for each of k hashes; packed, about 3.
/// Packed:  varints of the threshold, and of each hash less the one before.
/// Threads: one owner at a time.
class ThetaSketch {
 public:
  ThetaSketch() = default;  // Of no keys.
  /// Sketches that are combined need the same `seed`.
  static ThetaSketch of(std::vector<std::uint64_t> keys, std::size_t k, std::uint64_t seed);
  static Result<ThetaSketch> unpack(std::string_view packed);  // Safe on any bytes.
  std::string pack() const;

  ThetaSketch united_with(const ThetaSketch& other) const;
  ThetaSketch shared_with(const ThetaSketch& other) const;
  ThetaSketch without(const ThetaSketch& other) const;

  /// Whole numbers, or nothing where it lapses.
  std::optional<Estimate> estimate(double delta) const;

 private:
  static constexpr int kHashBits = 40;
  static constexpr std::uint64_t kAllHashes = std::uint64_t{1} << kHashBits;

  template <typename SetOperation>
  ThetaSketch combined(const ThetaSketch& other, SetOperation operation) const;

  std::uint64_t threshold_ = kAllHashes;
  std::vector<std::uint64_t> hashes_;  // All that are below the threshold, in ascending order.
};

}  // namespace sketchcar
