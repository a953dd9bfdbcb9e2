#pragma once

#include "precompute/upkeep/building.h"

namespace sketchcar {

// These require State::upkeep_mutex.

/// Works out which samples of `metric` are needed, notes those that are missing, and now and then frees the
/// others along with panes that are too old.
void retain(State& state, const Pass& pass, Metric& metric);
void retain(State& state, const Pass& pass, Table& table);

/// Frees all of an excluded metric, and takes it back once the reason has gone.
void tend_excluded(State& state, Metric& metric);

/// Measures the memory in use and, above the limit, sheds the metric that is worth least per byte.
void enforce_memory_limit(State& state, const Catalog& catalog);

}  // namespace sketchcar
