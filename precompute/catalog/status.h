#pragma once

#include "precompute/catalog/catalog.h"

namespace sketchcar {

// Store documents these.
StoreStatus status_of(const Catalog& catalog);
std::vector<MetricStatus> statuses_of_metrics(const Catalog& catalog);

/// Samples a millisecond, as far as the layers of `metric` and its fetches tell; 0 if they do not.
/// Requires Catalog::mutex.
double density_of(const Metric& metric);

}  // namespace sketchcar
