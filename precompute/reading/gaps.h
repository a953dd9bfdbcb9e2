#pragma once

#include "precompute/catalog/catalog.h"

namespace sketchcar {

/// Says that the samples of `metric` in `gap` are not held, and why, as kNotCovered. `name` is as
/// Catalog::for_each_matching() gives it, and nothing past `usable_until` may be read. Requires
/// Catalog::mutex.
Error describe_gap(const Catalog& catalog, std::string_view name, const Metric& metric, TimeRange gap,
                   Millis usable_until);

}  // namespace sketchcar
