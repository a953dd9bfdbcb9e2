#pragma once

#include "promql/model/time_set.h"
#include "sidecar/hub/fleet.h"

namespace sketchcar {

/// The sites that had no part in some times of one answer.
class MissingSites {
 public:
  void note_present() { has_any_ = true; }
  /// What is asked at `times` reads as far as `reach` before them. A removed site lacks nothing after it
  /// left.
  void note_missing(const HubSite& site, TimeRange times, Millis reach, const std::string& why);

  /// A warning for each of the first few. Fails instead if no site had any part, or if `declines_partial`.
  Result<std::vector<std::string>> warnings(bool declines_partial) const;

 private:
  struct Gap {
    TimeRange times;
    std::string why;
    bool is_removed = false;
  };

  std::map<std::string, Gap> gaps_;  // By the words that name the site's edges.
  bool has_any_ = false;
};

}  // namespace sketchcar
