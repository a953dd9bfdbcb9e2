#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "precompute/state/metric.h"
#include "precompute/state/table.h"

namespace sketchcar {

/// The metrics and tables of one plan. A new plan gets a new catalog, which shares those that still apply.
struct Catalog {
  Metric* find(std::string_view name) const {
    const auto found = metrics_by_name.find(name);
    return found == metrics_by_name.end() ? nullptr : found->second.get();
  }

  Dialect dialect;
  std::vector<Metric*> metrics;
  std::unordered_map<std::string_view, std::shared_ptr<Metric>> metrics_by_name;
  std::vector<std::shared_ptr<Table>> tables;  ///< One that another can be built from comes first.
  std::unordered_map<std::string, std::vector<Table*>> tables_by_key;

  AccuracyTarget default_target;
  std::unordered_map<std::string, AccuracyTarget> targets_by_text;
  std::unordered_map<std::string, AccuracyTarget> targets_by_shape;
};

}  // namespace sketchcar
