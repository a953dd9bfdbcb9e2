#include "precompute/state/key_index.h"

#include <absl/container/flat_hash_map.h>

#include "precompute/series/huge_page_allocator.h"

namespace sketchcar {
namespace {

/// A sender that shuffles its labels must not grow the index without end.
constexpr std::size_t kMaxKeysPerSeries = 4;
constexpr std::size_t kLookAhead = 16;

struct KeyHash {
  std::size_t operator()(SeriesKey key) const { return key.low; }
};

}  // namespace

struct KeyIndex::Map {
  absl::flat_hash_map<SeriesKey, Series*, KeyHash, std::equal_to<>,
                      HugePageAllocator<std::pair<const SeriesKey, Series*>>>
      series;
};

KeyIndex::KeyIndex() : map_(std::make_unique<Map>()) {}
KeyIndex::~KeyIndex() = default;

Series* KeyIndex::find(SeriesKey key) const {
  const auto found = map_->series.find(key);
  return found == map_->series.end() ? nullptr : found->second;
}

// Unless it is inlined, GCC drops the map's prefetch as a call without effects.
[[gnu::flatten]] void KeyIndex::find_all(std::span<const WriteBatch::Entry> entries,
                                         std::vector<Series*>& found) const {
  found.resize(entries.size());
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (i + kLookAhead < entries.size()) map_->series.prefetch(entries[i + kLookAhead].key);
    found[i] = find(entries[i].key);
    if (found[i] != nullptr) found[i]->prefetch_start();
  }
}

void KeyIndex::add(SeriesKey key, Series& series) {
  if (series.keys.size() == kMaxKeysPerSeries) {
    map_->series.erase(series.keys.back());
    series.keys.pop_back();
  }
  series.keys.push_back(key);
  map_->series[key] = &series;
}

void KeyIndex::remove(Series& series) {
  for (const SeriesKey key : series.keys) map_->series.erase(key);
  series.keys.clear();
}

void KeyIndex::clear() {
  for (const auto& [key, series] : map_->series) series->keys.clear();
  map_->series.clear();
}

}  // namespace sketchcar
