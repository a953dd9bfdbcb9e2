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

  /// Hears which steps of one part a site has and lacks. Returns those that count: a site that lacks a step
  /// of one part must have no share in the others, or a ratio would mix different sets of sites.
  TimeSet note_steps(const HubSite& site, const TimeSet& had, const TimeSet& lacking);
  /// Whether a site has counted at steps that it was then found to lack. The query must then begin again.
  bool take_surprise();

  /// A warning for each of the first few. Fails instead if no site had any part, or if `declines_partial`.
  Result<std::vector<std::string>> warnings(bool declines_partial) const;

 private:
  struct Gap {
    TimeRange times;
    std::string why;
    bool is_removed = false;
  };

  std::map<std::string, Gap> gaps_;  // By the words that name the site's edges.
  std::map<const HubSite*, TimeSet> counted_;
  std::map<const HubSite*, TimeSet> lacking_;
  bool is_surprised_ = false;
  bool has_any_ = false;
};

}  // namespace sketchcar
