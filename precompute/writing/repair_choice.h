#pragma once

#include "precompute/catalog/catalog.h"

namespace sketchcar {

struct RepairChoice {
  Repair repair;
  std::vector<Metric*> metrics;  ///< Only the catalog's others, where names are to be listed.
  bool is_recent = false;        ///< So short and so new that its samples belong in the head.
};

/// As Store::begin_repair() says, but claims nothing. If `is_turn_of_older`, it passes over each metric's
/// newest hole where there is another, so that a stream which keeps breaking does not keep history waiting
/// for ever. Requires Catalog::mutex.
std::optional<RepairChoice> choose_repair(Catalog& catalog, const RepairLimits& limits,
                                          bool is_turn_of_older);

}  // namespace sketchcar
