#pragma once

#include "sidecar/http/query.h"
#include "sidecar/hub/hub_planning.h"
#include "sidecar/hub/site_gets.h"

namespace sketchcar {

/// Answers queries and look-ups from all the sites. Safe on any thread.
class HubQueries {
 public:
  /// The references must outlive this.
  HubQueries(const HubSettings& settings, const Fleet& fleet, HubPlanning& planning, Downlink& downlink)
      : settings_(settings), fleet_(fleet), planning_(planning), downlink_(downlink) {}

  /// It sets the target of `query` itself.
  Result<Answer> evaluate(Query query, const QueryParameters& parameters) const;
  Result<LookUpResult> look_up(const LookUp& asked, const Dialect& dialect, const Caller& caller,
                               std::vector<std::string>& warnings) const;

 private:
  /// What the sites may compute by themselves.
  struct Trust {
    bool joins = true;
    bool sums = true;

    friend bool operator==(const Trust&, const Trust&) = default;
  };

  /// Takes from `trust` what turns out to be misplaced. The result is then of no use.
  Result<Answer> evaluate_split(Query query, const QueryParameters& parameters, const QueryOptions& options,
                                Trust& trust) const;

  const HubSettings& settings_;
  const Fleet& fleet_;
  HubPlanning& planning_;
  Downlink& downlink_;
};

}  // namespace sketchcar
