#pragma once

#include "optimizer/layout.h"

namespace sketchcar {

/// What `query` costs with tables at the nodes marked in `is_table`, and each selector read in its best way.
QueryLayout cost_layout(const Workload& workload, const BoundQuery& query, const Candidate& candidate,
                        const Terms& terms, std::vector<bool> is_table);

double upstream_samples_per_second(const Workload& workload, const BoundQuery& query);

}  // namespace sketchcar
