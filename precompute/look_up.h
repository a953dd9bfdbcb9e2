#pragma once

#include <set>
#include <string>
#include <vector>

#include "promql/model/allowance.h"
#include "promql/model/matcher.h"

namespace sketchcar {

/// A question about the series that have a sample in some range, and match any of some selectors.
struct LookUp {
  enum class Kind { kLabelNames, kLabelValues, kSeries };

  Kind kind = Kind::kSeries;
  std::string label;                ///< For kLabelValues.
  std::vector<Selector> selectors;  ///< At least one, which may have no matchers.
  TimeRange range = kAllTime;
};

struct LookUpResult {
  std::set<std::string, std::less<>> texts;  ///< Names or values.
  std::set<Labels> series;
  /// With an upstream, nothing later than this has been looked at, since it may be on its way.
  Millis complete_until = kEndOfTime;
  std::string gap;  ///< With none, what is not held of the range, if anything.
};

}  // namespace sketchcar
