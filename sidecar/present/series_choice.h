#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "promql/model/matcher.h"

namespace sketchcar {

using Instances = std::set<std::string, std::less<>>;

/// The series of some metrics that pass the same filters: what one remote read gets at one moment.
struct SeriesChoice {
  std::set<std::string> metrics;       ///< If there are none, any that passes the filters.
  std::vector<Matcher> filters;        ///< Only then may one be on the metric name.
  std::optional<Instances> instances;  ///< If set, only the series of these.

  /// Judged by the matchers as they are written, so it may say no where the answer is yes.
  bool includes(const SeriesChoice& other) const;
  /// Requires an instance if they are set. A few thousand of each are within RE2's limits.
  Selector selector() const;
};

/// Adds `added` to `choices`, which stay as few as they can without taking in any other series.
void add_choice(std::vector<SeriesChoice>& choices, SeriesChoice added);

}  // namespace sketchcar
