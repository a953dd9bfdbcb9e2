#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/settings.h"
#include "config/workload/inventory.h"

namespace sketchcar {

struct Explanation;

/// What the plan does for one panel or rule, or for one of the settings' own queries.
struct PanelReport {
  InventoryItem item;
  std::string_view verdict;          ///< "accelerated", "partly", "forwarded" or "skipped".
  std::vector<std::string> reasons;  ///< For whatever is not accelerated.
  std::string forms;                 ///< The state that it reads, such as "samples, table".
  double latency_ns = 0;             ///< Of all its queries.
  double maintenance_ns = 0;         ///< Each second.
  double bytes = 0;                  ///< Of the tables that it reads, which others may share.
};

/// `explanation` must be that of `settings`. Empty if they name no dashboards or rules.
std::vector<PanelReport> report_panels(const Settings& settings, const Explanation& explanation);

/// A line or a few for each, under their dashboards and groups, and then the totals.
std::string render_panels(const std::vector<PanelReport>& panels);

}  // namespace sketchcar
