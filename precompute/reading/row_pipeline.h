#pragma once

#include <functional>

#include "precompute/reading/row_reader.h"

namespace sketchcar {

struct RowJob {
  std::span<Series* const> series;
  std::size_t steps = 0;
  /// Called once on each thread that takes part.
  std::function<std::unique_ptr<RowReader>()> make_reader;
  bool may_use_helpers = false;
};

/// Gives `sink` the row of each series, in order and on this thread, while other cores may compute them.
/// Stops at the first series whose row cannot be had, and returns it; else returns null.
const Series* read_rows(const RowJob& job, RowSink& sink);

}  // namespace sketchcar
