#pragma once

#include <functional>

#include "precompute/reading/row_reader.h"
#include "promql/functions/group_sink.h"
#include "promql/model/allowance.h"

namespace sketchcar {

using MakeReader = std::function<std::unique_ptr<RowReader>()>;

struct RowJob {
  const Selection& selection;
  std::size_t steps = 0;
  /// Called once on each thread that takes part.
  MakeReader make_reader;
  bool may_use_helpers = false;
  /// Unless it is empty, the group of each series, for a sink that has by_group().
  std::span<const KnownGroup* const> groups;
  Allowance* allowance = nullptr;  ///< Optional.
  /// The rows are exact, and the groups so few that each helper may have its own.
  bool may_fork_groups = false;

  /// Whether the rest of the rows are no longer wanted. Reads the clock. For the thread that takes the rows.
  bool is_called_off() const { return allowance != nullptr && !allowance->check().ok(); }
};

/// Gives `sink` the row of each series, in order and on this thread, while other cores may compute them. Only
/// with `may_fork_groups` may those add up their own rows. Stops at a series whose row cannot be had, and
/// returns it; else returns nothing, even if the job is called off.
std::optional<std::size_t> read_rows(const RowJob& job, RowSink& sink);

}  // namespace sketchcar
