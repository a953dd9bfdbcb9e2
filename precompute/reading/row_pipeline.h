#pragma once

#include <functional>

#include "precompute/reading/row_reader.h"
#include "promql/functions/group_sink.h"

namespace sketchcar {

using MakeReader = std::function<std::unique_ptr<RowReader>()>;

struct RowJob {
  std::span<Series* const> series;
  std::size_t steps = 0;
  /// Called once on each thread that takes part.
  MakeReader make_reader;
  bool may_use_helpers = false;
  /// Unless it is empty, the group of each series, for a sink that has by_group().
  std::span<const KnownGroup* const> groups;
};

/// Gives `sink` the row of each series, in order and on this thread, while other cores may compute them.
/// Stops at the first series whose row cannot be had, and returns it; else returns null.
const Series* read_rows(const RowJob& job, RowSink& sink);

}  // namespace sketchcar
