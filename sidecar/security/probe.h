#pragma once

#include <set>
#include <string>
#include <vector>

#include "promql/model/time.h"
#include "sidecar/http/client.h"
#include "sidecar/security/identity.h"
#include "sidecar/security/probed_metrics.h"

namespace sketchcar {

/// What upstream showed one caller.
struct View {
  std::vector<std::size_t> counts;  ///< Of the series of each probed metric.
  std::string server;               ///< When the server started, or empty where it does not say.
  bool may_look_up = false;         ///< It answers the three routes of look-ups.

  /// Whether `before` could have looked like this on its way to `after`, as late samples arrived.
  /// Never so if series have gone, which may be a new rule.
  bool lies_between(const View& before, const View& after) const;
};

/// A question whose answer tells callers apart by what upstream shows them. It is about a time in the past,
/// so that the answer stands still. Immutable.
///
/// A matcher that a proxy appends shows in `absent()`, which returns a label only if it has a single matcher,
/// and that an equality. Another server shows in its start time, and it or any subset in the counts.
class AccessProbe {
 public:
  /// Its end lies on a step of the range query, so that a cache which aligns steps leaves it alone.
  static TimeRange window_before(Millis time);

  /// `label_names` are those by which a proxy might confine.
  AccessProbe(TimeRange window, const std::set<std::string>& label_names,
              std::vector<ProbedMetric> probed_metrics);

  TimeRange window() const { return window_; }
  const std::vector<ProbedMetric>& probed_metrics() const { return probed_metrics_; }

  /// Tries both query routes as `caller`. Fails with kUnavailable in an outage, and with kUnsupported where
  /// upstream refuses or confines the caller. The message quotes nothing of the reply.
  Result<View> ask(HttpClient& upstream, const Identity& caller) const;

 private:
  TimeRange window_;
  std::vector<ProbedMetric> probed_metrics_;
  std::set<std::string> label_names_;
  std::string absence_;
  std::string counts_;
};

/// The label names that upstream lists for `window`, or none if it refuses. Fails in an outage.
Result<std::set<std::string>> fetch_label_names(HttpClient& upstream, TimeRange window);

}  // namespace sketchcar
