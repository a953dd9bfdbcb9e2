#pragma once

#include "optimizer/layout.h"

namespace sketchcar {

/// What `query` costs with tables at the nodes marked in `is_table`, and each selector read in its best way.
QueryLayout cost_layout(const Workload& workload, const BoundQuery& query, const Candidate& candidate,
                        std::vector<bool> is_table);

/// Whether state that cuts one run from `without_ns` to `with_ns` is worth having. Less is asked of state
/// that `exists`, so that it does not come and go as the data wavers.
bool is_materially_faster(double with_ns, double without_ns, bool exists);

double runs_per_second(const BoundQuery& query);

}  // namespace sketchcar
