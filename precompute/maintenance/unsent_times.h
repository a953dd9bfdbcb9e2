#pragma once

#include "precompute/catalog/catalog.h"

// What a new queue never sends: the samples that are dated before its start.

namespace sketchcar {

/// Once Prometheus can get no more of them, has those fetched that it has got. Requires Catalog::mutex.
void reopen_unsent_times(Catalog& catalog, Metric& metric, Millis now);

/// Has them fetched sooner, if it can show that Prometheus gets no more for as long as it creates no series.
/// `metrics` are all that there are.
void call_roll(Catalog& catalog, std::span<const std::shared_ptr<Metric>> metrics, Millis now);

}  // namespace sketchcar
