#pragma once

#include <vector>

#include "config/settings.h"

namespace sketchcar {

/// The configured queries, then the learned ones under `defaults`, each keeping its step unless that is 0.
/// One that has the shape of a configured query is left out: it could only loosen that query's target.
std::vector<QuerySettings> merge_queries(std::vector<QuerySettings> configured,
                                         const std::vector<QuerySettings>& learned,
                                         const QueryOptions& defaults);

}  // namespace sketchcar
