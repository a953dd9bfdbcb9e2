#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "promql/model/time.h"

namespace sketchcar {

/// A panel or a rule, and the queries that were made of it.
struct InventoryItem {
  std::string kind;   ///< "panel", "alert" or "record".
  std::string group;  ///< The title of its dashboard, or the name of its rule group.
  std::string title;
  std::string origin;                  ///< "file:line"
  Millis reach = 0;                    ///< How far back its evaluation times lie.
  std::vector<std::size_t> queries;    ///< Positions in Settings::queries.
  std::vector<std::string> unplanned;  ///< For each query to Prometheus that could not be made out, why.
  std::vector<std::string> skipped;    ///< For each that is hidden or goes elsewhere, which it is.
};

/// What the dashboards and rule files held.
struct Inventory {
  std::vector<InventoryItem> items;
  std::vector<std::string> notes;   ///< Each file, folder or part that is left out, and each guess.
  std::vector<std::string> faults;  ///< Files that could not be read or are not valid, with the cause.
};

}  // namespace sketchcar
