#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/settings.h"

namespace sketchcar {

/// A file, folder or glob of dashboards and rules, and how to plan what it holds.
struct WorkloadSource {
  std::string path;
  std::string base;  ///< The folder to which `path` is relative; empty for the working one.
  QueryOptions options;
  bool overrides_step = false;            ///< Otherwise each panel and rule group has its own.
  bool overrides_target = false;          ///< Otherwise alerts are exact.
  Millis scrape_interval = 15 * kSecond;  ///< As Grafana's data source has it.
  std::vector<std::string> datasources;   ///< The names and UIDs that mean this Prometheus; empty for any.
  std::map<std::string, std::string> variables;
  Millis now = floor_to(system_now(), kMinute);  ///< For ranges that are relative or use the calendar.
};

/// Adds what `source` holds to the queries and the inventory of `settings`. Sources only make queries faster,
/// so none may stop a server: a file that is unreadable or not valid adds nothing but one of
/// Inventory::faults.
void read_source(const WorkloadSource& source, Settings& settings);

/// Whether `path` is a folder, a glob, or a file of dashboards, rules, Kubernetes resources or nothing.
bool is_source(const std::string& path);

}  // namespace sketchcar
