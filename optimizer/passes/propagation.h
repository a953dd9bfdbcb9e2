#pragma once

#include "optimizer/accuracy/sizing.h"
#include "optimizer/workload.h"

namespace sketchcar {

/// The statistics of a node's values, from its profile or else the query's hints. With no target set,
/// nothing is asked and nothing is known.
ResultProfile values_of(const Workload& workload, const BoundQuery& query, std::size_t node);

/// Each node's guarantee, given those of the sketches at some of them. It checks no target.
OrRejection<std::vector<ValueGuarantee>> propagate(const Workload& workload, const BoundQuery& query,
                                                   const std::map<std::size_t, ValueGuarantee>& sketches);

}  // namespace sketchcar
