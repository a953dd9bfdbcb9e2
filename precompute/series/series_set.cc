#include "precompute/series/series_set.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/container/inlined_vector.h>

#include <atomic>
#include <bit>
#include <map>
#include <mutex>

#include "precompute/series/huge_page_allocator.h"
#include "precompute/series/partition.h"

namespace sketchcar {
namespace {

constexpr std::size_t kMaxIndexedLabels = 16;
constexpr std::size_t kMaxPartitions = 8;
/// A partition may take the larger of these, and all of a set's twice that, so that groupings which hardly
/// group cost little memory.
constexpr std::size_t kPartitionBytesPerSeries = 96;
constexpr std::size_t kSmallPartitionBytes = std::size_t{4} << 20;
/// Its share of the hash tables, its key and a few postings, and the allocator's headers.
constexpr std::size_t kOverheadPerSeries = 224;

/// Holds removed series for the selections that were made before their removal. Each selection holds the
/// graveyard of its time, and through it all later ones.
struct Graveyard {
  std::vector<std::unique_ptr<Series>> series;
  std::shared_ptr<Graveyard> next;
};

/// The positions of the series that have each value of one label. It is built when a query first needs it.
struct Postings {
  absl::flat_hash_map<std::string_view, absl::InlinedVector<std::uint32_t, 2>, std::hash<std::string_view>,
                      std::equal_to<>>
      by_value;
  std::uint32_t indexed = 0;
};

/// Holds the hash itself, so that a table which grows need not visit every series' labels.
struct HashedSeries {
  std::uint64_t hash;
  Series* series;
};

struct ByLabels {
  using is_transparent = void;  // NOLINT(readability-identifier-naming)

  std::size_t operator()(const HashedSeries& entry) const { return absl::Hash<std::uint64_t>()(entry.hash); }
  std::size_t operator()(const Labels& labels) const { return (*this)(HashedSeries{labels.hash(), nullptr}); }
};

struct HasLabels {
  using is_transparent = void;  // NOLINT(readability-identifier-naming)

  bool operator()(const HashedSeries& a, const HashedSeries& b) const { return a.series == b.series; }
  bool operator()(const HashedSeries& entry, const Labels& labels) const {
    return entry.hash == labels.hash() && entry.series->labels == labels;
  }
};

using Bitmap = std::vector<std::uint64_t>;

Bitmap matching(const Postings& postings, const Matcher& matcher) {
  Bitmap bits((postings.indexed + 63) / 64);
  const auto mark = [&bits](const auto& positions) {
    for (const std::uint32_t position : positions) bits[position / 64] |= std::uint64_t{1} << position % 64;
  };
  const std::vector<std::string>* listed = matcher.accepted_values();
  if (listed != nullptr && listed->size() < postings.by_value.size()) {
    for (const std::string& value : *listed) {
      if (const auto found = postings.by_value.find(value); found != postings.by_value.end()) {
        mark(found->second);
      }
    }
  } else {
    for (const auto& [value, positions] : postings.by_value) {
      if (matcher.matches(value)) mark(positions);
    }
  }
  return bits;
}

std::size_t footprint(const Series& series) {
  return sizeof(Series) + series.labels.memory_bytes() + kOverheadPerSeries;
}

}  // namespace

struct SeriesSet::Parts {
  Metric* owner = nullptr;
  std::atomic<std::size_t> size{0};
  std::atomic<std::size_t> bytes{0};
  std::atomic<std::size_t> bytes_of_partitions{0};

  std::mutex mutex;
  std::vector<std::unique_ptr<Series>> series;
  absl::flat_hash_set<HashedSeries, ByLabels, HasLabels, HugePageAllocator<HashedSeries>> by_labels;
  std::map<std::string, Postings, std::less<>> postings;
  std::vector<std::shared_ptr<Partition>> partitions;  // The last used comes last.
  std::shared_ptr<Graveyard> graveyard = std::make_shared<Graveyard>();

  std::size_t partition_bytes() const {
    std::size_t total = 0;
    for (const auto& partition : partitions) total += partition->memory_bytes();
    return total;
  }

  void forget_groups() {
    partitions.clear();
    bytes_of_partitions = 0;
  }

  std::shared_ptr<Partition> partition_for(const Grouping& grouping) {
    const auto found = std::ranges::find(partitions, grouping, &Partition::grouping);
    if (found != partitions.end()) {
      std::rotate(found, found + 1, partitions.end());
      return partitions.back();
    }
    if (partitions.size() == kMaxPartitions) partitions.erase(partitions.begin());
    return partitions.emplace_back(std::make_shared<Partition>(grouping));
  }

  const Postings& postings_of(const std::string& label) {
    if (postings.size() >= kMaxIndexedLabels && !postings.contains(label)) postings.erase(postings.begin());
    Postings& found = postings[label];
    for (; found.indexed < series.size(); ++found.indexed) {
      found.by_value[series[found.indexed]->labels.get(label)].push_back(found.indexed);
    }
    return found;
  }
};

SeriesSet::SeriesSet(Metric* owner) : parts_(std::make_unique<Parts>()) { parts_->owner = owner; }
SeriesSet::~SeriesSet() = default;

std::size_t SeriesSet::size() const { return parts_->size; }
std::size_t SeriesSet::memory_bytes() const { return parts_->bytes + parts_->bytes_of_partitions; }

Millis SeriesSet::typical_interval() const {
  constexpr std::size_t kProbes = 5;
  const std::lock_guard lock(parts_->mutex);
  std::vector<Millis> intervals;
  for (std::size_t probe = 0; probe < kProbes && !parts_->series.empty(); ++probe) {
    const Series& series = *parts_->series[probe * parts_->series.size() / kProbes];
    const std::lock_guard series_lock(series.lock);
    if (const Millis interval = series.samples.typical_interval(); interval > 0)
      intervals.push_back(interval);
  }
  std::sort(intervals.begin(), intervals.end());
  return intervals.empty() ? 0 : intervals[intervals.size() / 2];
}

Series* SeriesSet::find_or_add(const Labels& labels) {
  const std::lock_guard lock(parts_->mutex);
  if (const auto found = parts_->by_labels.find(labels); found != parts_->by_labels.end())
    return found->series;
  Series* const added = parts_->series.emplace_back(std::make_unique<Series>(parts_->owner, labels)).get();
  parts_->by_labels.insert(HashedSeries{labels.hash(), added});
  ++parts_->size;
  parts_->bytes += footprint(*added);
  return added;
}

Selection SeriesSet::all() const { return select(Selector{}); }

Selection SeriesSet::select(const Selector& selector, const Grouping* grouping) const {
  std::unique_lock lock(parts_->mutex);
  const auto& series = parts_->series;
  Bitmap chosen((series.size() + 63) / 64, ~std::uint64_t{0});
  if (series.size() % 64 != 0) chosen.back() >>= 64 - series.size() % 64;
  for (const Matcher& matcher : selector.matchers) {
    if (matcher.name() == kNameLabel) continue;
    const Bitmap bits = matching(parts_->postings_of(matcher.name()), matcher);
    for (std::size_t word = 0; word < bits.size(); ++word) chosen[word] &= bits[word];
  }

  Selection selection{.keep_alive = parts_->graveyard};
  std::size_t count = 0;
  for (const std::uint64_t bits : chosen) count += std::popcount(bits);
  selection.series.reserve(count);
  for (std::size_t word = 0; word < chosen.size(); ++word) {
    for (std::uint64_t bits = chosen[word]; bits != 0; bits &= bits - 1) {
      selection.series.push_back(series[word * 64 + std::countr_zero(bits)].get());
    }
  }
  if (grouping == nullptr || count == 0) return selection;

  const std::shared_ptr<Partition> partition = parts_->partition_for(*grouping);
  const std::size_t budget = std::max(kSmallPartitionBytes, kPartitionBytesPerSeries * series.size());
  lock.unlock();  // New series must not wait for the labels of old ones to be read.
  selection.groups = partition->groups_of(selection.series, chosen, budget);
  selection.keep_groups_alive = partition;
  lock.lock();
  if (selection.groups.empty() && partition->memory_bytes() > 0)
    std::ranges::replace(parts_->partitions, partition, Partition::refusing(*grouping));
  while (parts_->partition_bytes() > 2 * budget) parts_->partitions.erase(parts_->partitions.begin());
  parts_->bytes_of_partitions = parts_->partition_bytes();
  return selection;
}

void SeriesSet::forget_groups() {
  const std::lock_guard lock(parts_->mutex);
  parts_->forget_groups();
}

void SeriesSet::remove_if(const std::function<bool(Series&)>& is_unwanted) {
  const std::lock_guard lock(parts_->mutex);
  Graveyard& graveyard = *parts_->graveyard;
  for (std::unique_ptr<Series>& series : parts_->series) {
    if (!is_unwanted(*series)) continue;
    parts_->by_labels.erase(series->labels);
    parts_->bytes -= footprint(*series);
    graveyard.series.push_back(std::move(series));
  }
  if (graveyard.series.empty()) return;

  std::erase(parts_->series, nullptr);
  parts_->size = parts_->series.size();
  parts_->postings.clear();
  parts_->forget_groups();
  if (parts_->series.size() < parts_->series.capacity() / 4) {
    parts_->series.shrink_to_fit();
    parts_->by_labels.rehash(0);
  }
  graveyard.next = std::make_shared<Graveyard>();
  parts_->graveyard = std::shared_ptr(graveyard.next);
}

}  // namespace sketchcar
