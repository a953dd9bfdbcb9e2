#pragma once

#include "optimizer/accuracy/value_guarantee.h"
#include "optimizer/profile.h"
#include "precompute/plan.h"
#include "precompute/tables/family_shapes.h"

namespace sketchcar {

/// What is known of the totals that a Count-Min or Count-Sketch would hold.
struct Totals {
  ResultProfile profile;  ///< With `smallest` over the groups that the query returns.
  bool has_negative = false;
  std::uint32_t heavy_keys = 0;  ///< 0 where every group is returned.
  bool is_topk = false;
};

/// The smallest sketch that should meet `budget`, or else the largest there is. It remains to be checked.
SketchParams size_sketch(Family family, const AccuracyTarget& budget, const Totals& totals);

/// What a value read from such a sketch promises if its input is exact.
OrRejection<ValueGuarantee> local_guarantee(const SketchParams& params, const Totals& totals);

}  // namespace sketchcar
