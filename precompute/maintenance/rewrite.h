#pragma once

#include "precompute/catalog/catalog.h"

namespace sketchcar {

/// Some parts of one metric that are to become one section.
struct Rewrite {
  std::shared_ptr<Metric> metric;
  std::shared_ptr<const PaneLayout> layout;  ///< Null for samples.
  std::vector<Part> sources;
};

/// Writes one block, and puts each of its sections in the place of its sources. What was hidden of those
/// meanwhile stays hidden. Sources that are damaged, or have too many series between them, stay as they are.
/// No other thread may rewrite the same parts.
Status rewrite(Catalog& catalog, std::span<const Rewrite> rewrites);

}  // namespace sketchcar
