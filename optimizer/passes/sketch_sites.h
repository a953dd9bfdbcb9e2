#pragma once

#include "optimizer/accuracy/sizing.h"
#include "optimizer/workload.h"

namespace sketchcar {

/// A node whose value a sketch could give.
struct SketchSite {
  std::size_t node = 0;
  std::vector<Family> families;  ///< Never empty, and only the pinned one if the query pins any.
  Totals totals;
};

/// Innermost first. Values are profiled only where a guarantee depends on them.
std::vector<SketchSite> find_sketch_sites(const Workload& workload, const BoundQuery& query);

}  // namespace sketchcar
