#pragma once

#include "precompute/catalog/catalog.h"

namespace sketchcar {

/// Store documents this.
bool visit_newest(const Catalog& catalog, const Selector& selector, TimeRange range,
                  const std::function<bool(const Labels&, SampleSpan)>& visit);

}  // namespace sketchcar
