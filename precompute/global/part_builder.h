#pragma once

#include <set>

#include "precompute/global/site_data.h"
#include "precompute/global/summaries/summary.h"

namespace sketchcar {

/// What Prometheus would have said beside the values.
struct PartNotes {
  std::set<std::string> warnings;
  std::set<std::string> infos;
  bool used_upstream = false;
};

/// A site's exact value of a part of points. Where the part has a summary, that is its cells if they pay, and
/// otherwise the rows of its inputs.
Result<Piece> build_part(const PartPlan& plan, const Grid& grid, const KeyHashes& named_keys, SiteData& site,
                         PartNotes& notes);

}  // namespace sketchcar
