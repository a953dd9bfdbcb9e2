#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "precompute/series/series.h"
#include "promql/functions/group_index.h"
#include "promql/functions/group_sink.h"

namespace sketchcar {

/// Remembers the group of each series of a set under one grouping, from the first time that it is asked.
/// It knows a series by its position in the set, so it is void once any is removed. Safe on any thread.
class Partition {
 public:
  explicit Partition(const Grouping& grouping) : grouping_(grouping), index_(grouping) {}
  /// One that gives nothing and holds nothing, to take the place of one that has grown too large.
  static std::shared_ptr<Partition> refusing(const Grouping& grouping);

  const Grouping& grouping() const { return grouping_; }
  std::size_t memory_bytes() const { return bytes_; }

  /// The groups of `series`, whose positions are the set bits of `positions`. They live as long as this does.
  /// Gives nothing, now or later, once remembering them would take more than `max_bytes`.
  std::vector<const KnownGroup*> groups_of(std::span<Series* const> series,
                                           std::span<const std::uint64_t> positions, std::size_t max_bytes);

 private:
  const KnownGroup* find_or_add(const Labels& labels);

  const Grouping grouping_;
  std::atomic<std::size_t> bytes_{0};

  std::mutex mutex_;  // Guards the rest.
  GroupIndex index_;
  std::deque<KnownGroup> groups_;
  std::vector<const KnownGroup*> by_position_;
  bool is_too_large_ = false;
};

}  // namespace sketchcar
