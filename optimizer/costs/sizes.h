#pragma once

#include "optimizer/layout.h"

namespace sketchcar {

// Predicted sizes once the history is full, in bytes.

/// On disk.
double pane_bytes(const UnitCosts& units, const MetricFacts& metric, const PanePlan& panes);
/// In memory.
double table_bytes(const UnitCosts& units, const DraftTable& table);
/// Of all that a table holds for one time.
double point_bytes(const UnitCosts& units, const DraftTable& table);

/// `finest`, and the coarser levels that shorten windows of up to `longest_window`.
std::vector<Millis> pane_levels(Millis finest, Millis longest_window);

/// The table that `candidate` would keep at `node`.
DraftTable table_at(const BoundQuery& query, const Candidate& candidate, std::size_t node);

inline double ratio(Millis length, Millis unit) {
  return static_cast<double>(length) / static_cast<double>(unit);
}

}  // namespace sketchcar
