#pragma once

#include "optimizer/global/split.h"
#include "sidecar/hub/site_reads.h"

namespace sketchcar {

/// Checks what the split of one part took for granted: that no key of a join is at two sites, and no series
/// is. For one thread.
class Overlaps {
 public:
  /// Makes its calls at once. The references must outlive this.
  Overlaps(const SplitPart& part, const Grid& grid, const SiteReads::Choice& sites, const Dialect& dialect,
           SiteReads& reads);

  /// Whether the witnesses show that the joins behind `pieces` are whole.
  Result<bool> are_joins_whole(const std::vector<SitePiece>& pieces);
  /// Fails where two sites with the same labels are seen to have the same series.
  Status check_twins();

 private:
  SiteReads& reads_;
  SiteReads::Choice sites_;
  SiteReads::Choice twins_;
  std::vector<PartAsk> witnesses_;
  std::vector<PartAsk> series_lists_;
};

/// The rows of all sites, in order of labels. Fails where two have a value at the same step.
Result<Matrix> side_by_side(const std::vector<SitePiece>& pieces, std::size_t steps);

}  // namespace sketchcar
