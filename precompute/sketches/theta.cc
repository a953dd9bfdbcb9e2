#include "precompute/sketches/theta.h"

#include <algorithm>
#include <cmath>

#include "precompute/sketches/bounds.h"
#include "precompute/sketches/packing.h"
#include "precompute/sketches/seeding.h"

namespace sketchcar {

ThetaSketch ThetaSketch::of(std::vector<std::uint64_t> keys, std::size_t k, std::uint64_t seed) {
  for (std::uint64_t& key : keys) key = derive_seed(seed, key) >> (64 - kHashBits);
  std::ranges::sort(keys);
  keys.erase(std::ranges::unique(keys).begin(), keys.end());
  ThetaSketch sketch;
  if (keys.size() > k) sketch.threshold_ = keys[k];
  keys.resize(std::min(keys.size(), k));
  sketch.hashes_ = std::move(keys);
  return sketch;
}

Result<ThetaSketch> ThetaSketch::unpack(std::string_view packed) {
  ByteReader in(packed);
  ThetaSketch sketch;
  sketch.threshold_ = in.varint();
  for (std::uint64_t hash = 0; in.remaining() > 0;) {
    const std::uint64_t gap = in.varint();
    if ((gap == 0 && !sketch.hashes_.empty()) || gap >= sketch.threshold_ - hash) in.fail();
    sketch.hashes_.push_back(hash += gap);
  }
  if (in.ok() && sketch.threshold_ > 0 && sketch.threshold_ <= kAllHashes) return sketch;
  return Error{ErrorCode::kCorrupt, "a Theta sketch is damaged"};
}

std::string ThetaSketch::pack() const {
  std::string packed;
  append_varint(packed, threshold_);
  for (std::uint64_t last = 0; const std::uint64_t hash : hashes_)
    append_varint(packed, hash - std::exchange(last, hash));
  return packed;
}

template <typename SetOperation>
ThetaSketch ThetaSketch::combined(const ThetaSketch& other, SetOperation operation) const {
  ThetaSketch result;
  result.threshold_ = std::min(threshold_, other.threshold_);
  operation(hashes_, other.hashes_, std::back_inserter(result.hashes_));
  result.hashes_.erase(std::ranges::lower_bound(result.hashes_, result.threshold_), result.hashes_.end());
  return result;
}

ThetaSketch ThetaSketch::united_with(const ThetaSketch& other) const {
  return combined(other, std::ranges::set_union);
}

ThetaSketch ThetaSketch::shared_with(const ThetaSketch& other) const {
  return combined(other, std::ranges::set_intersection);
}

ThetaSketch ThetaSketch::without(const ThetaSketch& other) const {
  return combined(other, std::ranges::set_difference);
}

std::optional<Estimate> ThetaSketch::estimate(double delta) const {
  const auto seen = static_cast<double>(hashes_.size());
  const double share = static_cast<double>(threshold_) / kAllHashes;
  if (seen == 0) return share == 1 ? std::optional(Estimate{}) : std::nullopt;
  // Each key is seen with chance `share`. This is the score interval of that binomial, widened by one.
  const double z = normal_deviations(0.9 * delta) * std::sqrt(1 - share);
  const double reach = z * std::sqrt(seen + z * z / 4) + (share < 1 ? 1 : 0);
  const double value = std::round(seen / share);
  // A tenth of `delta` for more collisions than this, by Markov's inequality.
  const double collisions = std::floor(value * value / (2.0 * kAllHashes) / (delta / 10));
  return Estimate{value, std::max(seen, std::floor((seen + z * z / 2 - reach) / share)),
                  std::ceil((seen + z * z / 2 + reach) / share) + collisions};
}

}  // namespace sketchcar
