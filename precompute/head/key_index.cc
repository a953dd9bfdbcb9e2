#include "precompute/head/key_index.h"

#include <mutex>

namespace sketchcar {

// Unless it is inlined, GCC drops the map's prefetch as a call without effects.
[[gnu::flatten]] void KeyIndex::find_all(std::span<const WriteBatch::Entry> entries,
                                         std::vector<HeadSeries*>& found) const {
  constexpr std::size_t kLookAhead = 12;
  thread_local std::array<std::vector<std::uint32_t>, kShards> by_shard;
  for (std::uint32_t i = 0; i < entries.size(); ++i) by_shard[shard_of(entries[i].key)].push_back(i);
  found.resize(entries.size());
  for (std::size_t number = 0; number < kShards; ++number) {
    std::vector<std::uint32_t>& wanted = by_shard[number];
    if (wanted.empty()) continue;
    const Shard& shard = shards_[number];
    const std::shared_lock lock(shard.mutex);
    for (std::size_t i = 0; i < std::min(kLookAhead, wanted.size()); ++i)
      shard.series.prefetch(entries[wanted[i]].key);
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (i + kLookAhead < wanted.size()) shard.series.prefetch(entries[wanted[i + kLookAhead]].key);
      const auto entry = shard.series.find(entries[wanted[i]].key);
      found[wanted[i]] = entry != shard.series.end() ? entry->second : nullptr;
    }
    wanted.clear();
  }
}

HeadSeries* KeyIndex::find(SeriesKey key) const {
  const Shard& shard = shards_[shard_of(key)];
  const std::shared_lock lock(shard.mutex);
  const auto entry = shard.series.find(key);
  return entry != shard.series.end() ? entry->second : nullptr;
}

bool KeyIndex::add(SeriesKey key, HeadSeries& series) {
  Shard& shard = shards_[shard_of(key)];
  const std::lock_guard lock(shard.mutex);
  return shard.series.insert_or_assign(key, &series).second;
}

void KeyIndex::remove_if(absl::FunctionRef<bool(const HeadSeries&)> is_unwanted) {
  for (Shard& shard : shards_) {
    const std::lock_guard lock(shard.mutex);
    absl::erase_if(shard.series, [&](const auto& entry) { return is_unwanted(*entry.second); });
    if (shard.series.size() < shard.series.capacity() / 8) shard.series.rehash(0);
  }
}

}  // namespace sketchcar
