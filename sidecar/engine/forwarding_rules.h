#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "promql/model/time.h"

namespace sketchcar {

/// A store from which Prometheus adds samples to its own, by an entry of `remote_read`. When the store is
/// down, Prometheus's remote read leaves those samples out and reports success. So nothing to which a store
/// may have added is fetched, or answered here.
struct RemoteStore {
  /// It is asked only for a selector that has all these equalities.
  std::map<std::string, std::string> required_matchers;
  /// It is asked only by a query that reads this time or an earlier one.
  Millis until = kEndOfTime;

  friend bool operator==(const RemoteStore&, const RemoteStore&) = default;
};

/// The latest time at which some store may add to a selector that only names a metric.
inline Millis shared_until(const std::vector<RemoteStore>& stores) {
  Millis until = kStartOfTime;
  for (const RemoteStore& store : stores) {
    if (store.required_matchers.empty()) until = std::max(until, store.until);
  }
  return until;
}

/// Which queries go to upstream because of what it is, whatever is held here.
struct ForwardingRules {
  std::string why_all;  ///< Empty unless every query does.
  /// Empty unless each shape of query does until an audit agrees. A new text voids those audits.
  std::string why_unaudited;
  std::vector<RemoteStore> remote_stores;

  friend bool operator==(const ForwardingRules&, const ForwardingRules&) = default;
};

}  // namespace sketchcar
