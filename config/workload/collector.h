#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/workload/field.h"
#include "config/workload/inventory.h"
#include "config/workload/source.h"

namespace sketchcar {

/// What the readers of one source add to.
struct QueryCollector {
  const WorkloadSource& source;
  std::vector<QuerySettings> queries;
  Inventory inventory;

  /// A query that is there already is just asked more often.
  void add(QuerySettings query, InventoryItem& item);
  /// Also notes what is skipped of it.
  void add(InventoryItem item);
  /// Tells the user of something at `origin` that is left out or guessed.
  void note(std::string_view origin, std::string_view text);
};

/// Each takes the map that holds the panels or the `groups`, without any wrapper.
void read_dashboard(const Field& dashboard, std::string_view file_name, QueryCollector& collector);
Status read_rules(const Field& file, std::string_view file_name, QueryCollector& collector);

}  // namespace sketchcar
