#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>

#include "promql/model/matrix.h"
#include "promql/parser/ast.h"

namespace sketchcar {

/// One group of a grouping, as a source that remembers the groups of its series knows it.
struct KnownGroup {
  Labels labels;
  std::uint32_t number = 0;  ///< Its place among the groups of one read.
};

/// Takes rows whose groups are known already, which spares an aggregation reading each series' labels.
class GroupSink {
 public:
  /// The most that a fork keeps for each step of a group.
  static constexpr std::size_t kForkedBytesPerStep = 3 * sizeof(double);

  virtual ~GroupSink() = default;

  virtual const Grouping& grouping() const = 0;
  /// Told once, before any row. Returns for how many groups it may keep state.
  virtual std::size_t expect_groups(const std::deque<KnownGroup>& groups) { return groups.size(); }
  virtual void accept_in(const KnownGroup& group, const Row& row) = 0;

  /// An empty sink like this one, in which another thread may add up exact rows of the same read. Null where
  /// the order of the rows would show in the result. Its memory is the caller's to count. Safe on any thread.
  virtual std::unique_ptr<GroupSink> fork() const = 0;
  /// Takes over all that a fork of this has been given.
  virtual void merge(GroupSink& forked) = 0;
};

}  // namespace sketchcar
