#pragma once

#include "precompute/state/state.h"

namespace sketchcar {

/// The moment that one pass of upkeep works from.
struct Pass {
  std::shared_ptr<const Catalog> catalog;
  Millis watermark = 0;
  Millis settled_until = 0;
  Millis tables_until = 0;  ///< No earlier than that. Later points keep their samples, to be built again.
};

// These require State::upkeep_mutex.

/// Builds every pane of `metric` that is due and whose samples are held.
void build_panes(State& state, const Pass& pass, Metric& metric);
/// Builds the newest points of `table` that can be built. Returns whether there may be more.
bool build_table(State& state, const Pass& pass, Table& table);

}  // namespace sketchcar
