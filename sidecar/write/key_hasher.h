#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "precompute/write_batch.h"

namespace sketchcar {

/// Seeded XXH3. A key stands in for its labels, so senders must not be able to predict collisions.
class KeyHasher {
 public:
  explicit KeyHasher(std::uint64_t seed);

  SeriesKey key_of(std::string_view bytes) const;
  std::uint64_t hash_of(std::string_view symbol) const;

 private:
  std::uint64_t seed_;
  alignas(64) std::array<unsigned char, 192> secret_{};  // XXH3 would derive it again for each long input.
};

}  // namespace sketchcar
