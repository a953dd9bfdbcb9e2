#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <shared_mutex>

#include "precompute/head/metric_head.h"
#include "precompute/write_batch.h"

namespace sketchcar {

/// Finds a series of an open head from the hash of its labels as a sender spelled them. A new series locks
/// one shard. Safe on any thread.
class KeyIndex {
 public:
  static constexpr std::size_t kBytesPerKey = 40;

  /// Sets found[i] to the series of entries[i], or to null.
  void find_all(std::span<const WriteBatch::Entry> entries, std::vector<HeadSeries*>& found) const;
  HeadSeries* find(SeriesKey key) const;
  /// Returns whether the key is new.
  bool add(SeriesKey key, HeadSeries& series);
  void remove_if(absl::FunctionRef<bool(const HeadSeries&)> is_unwanted);

 private:
  static constexpr std::size_t kShards = 16;

  struct KeyHash {
    std::size_t operator()(SeriesKey key) const { return key.low; }
  };
  struct Shard {
    mutable FairSharedMutex mutex;
    absl::flat_hash_map<SeriesKey, HeadSeries*, KeyHash> series;
  };

  static std::size_t shard_of(SeriesKey key) { return key.low / (UINT64_MAX / kShards + 1); }

  std::array<Shard, kShards> shards_;
};

}  // namespace sketchcar
