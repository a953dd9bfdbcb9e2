#include "sidecar/write/key_hasher.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace sketchcar {

KeyHasher::KeyHasher(std::uint64_t seed) : seed_(seed) {
  static_assert(sizeof secret_ == XXH3_SECRET_DEFAULT_SIZE);
  XXH3_generateSecret_fromSeed(secret_.data(), seed);
}

[[gnu::flatten]] SeriesKey KeyHasher::key_of(std::string_view bytes) const {
  const XXH128_hash_t hash =
      XXH3_128bits_withSecretandSeed(bytes.data(), bytes.size(), secret_.data(), secret_.size(), seed_);
  return {hash.low64, hash.high64};
}

std::uint64_t KeyHasher::hash_of(std::string_view symbol) const {
  return XXH3_64bits_withSeed(symbol.data(), symbol.size(), seed_);
}

}  // namespace sketchcar
