#pragma once

#include "precompute/catalog/catalog.h"

// The steps of one pass of maintenance. All require Catalog::maintaining.

namespace sketchcar {

/// The moment that one pass works from.
struct Pass {
  std::shared_ptr<const PlanInForce> plan;
  Millis now = 0;
  Millis watermark = 0;
  Millis settled_until = 0;
  Millis tables_until = 0;  ///< No earlier than that. Later points keep their samples, to be built again.
};

/// Writes a block of panes that are due and whose samples are held. Returns whether there may be more.
Result<bool> build_panes(Catalog& catalog, const Pass& pass,
                         std::span<const std::shared_ptr<Metric>> metrics);
/// Builds the newest points of `table` that can be built. Returns whether there may be more.
bool build_table(Catalog& catalog, const Pass& pass, Table& table);

/// Works out which samples and panes of `metric` are needed, notes those that are missing, and gives up the
/// others.
void retain(Catalog& catalog, const Pass& pass, Metric& metric);
void retain(Catalog& catalog, const Pass& pass, Table& table);

}  // namespace sketchcar
