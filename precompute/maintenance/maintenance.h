#pragma once

#include "precompute/catalog/catalog.h"

namespace sketchcar {

/// One pass over every metric and table, if anything has changed. Returns whether more is due at once.
bool maintain(Catalog& catalog);

/// Removes the sections of `metric` that are damaged, which leaves holes for backfill. Requires
/// Catalog::mutex.
void drop_damaged(Catalog& catalog, Metric& metric);

}  // namespace sketchcar
