#include "precompute/series/partition.h"

#include <bit>

namespace sketchcar {

std::shared_ptr<Partition> Partition::refusing(const Grouping& grouping) {
  auto partition = std::make_shared<Partition>(grouping);
  partition->is_too_large_ = true;
  return partition;
}

std::vector<const KnownGroup*> Partition::groups_of(std::span<Series* const> series,
                                                    std::span<const std::uint64_t> positions,
                                                    std::size_t max_bytes) {
  constexpr std::size_t kLookAhead = 8;
  const std::lock_guard lock(mutex_);
  if (is_too_large_) return {};
  if (const std::size_t known = by_position_.size(); known < 64 * positions.size()) {
    by_position_.resize(64 * positions.size());
    bytes_ += (by_position_.size() - known) * sizeof(void*);
  }
  std::vector<const KnownGroup*> found;
  found.reserve(series.size());
  for (std::size_t word = 0; word < positions.size(); ++word) {
    for (std::uint64_t bits = positions[word]; bits != 0; bits &= bits - 1) {
      const KnownGroup*& group = by_position_[word * 64 + std::countr_zero(bits)];
      if (group == nullptr) [[unlikely]] {
        const std::size_t at = found.size();
        if (at + 2 * kLookAhead < series.size()) series[at + 2 * kLookAhead]->prefetch();
        if (at + kLookAhead < series.size()) series[at + kLookAhead]->prefetch_labels();
        group = find_or_add(series[at]->labels);
        is_too_large_ = bytes_ > max_bytes;
        if (is_too_large_) return {};
      }
      found.push_back(group);
    }
  }
  return found;
}

const KnownGroup* Partition::find_or_add(const Labels& labels) {
  const std::size_t number = index_.add(labels);
  if (number == groups_.size()) {
    groups_.push_back({group_labels(labels, grouping_), static_cast<std::uint32_t>(number)});
    bytes_ += sizeof(KnownGroup) + 2 * groups_.back().labels.memory_bytes();  // The index has a copy.
  }
  return &groups_[number];
}

}  // namespace sketchcar
