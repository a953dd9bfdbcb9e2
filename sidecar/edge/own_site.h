#pragma once

#include "precompute/global/site_data.h"
#include "sidecar/api/api.h"

namespace sketchcar {

/// The site of an edge, for one call or one check. For one thread.
class OwnSite final : public SiteData {
 public:
  struct Terms {
    Caller caller;
    PrometheusVersion version;  ///< The hub's. Beside a Prometheus, that one's comes first.
    std::optional<Millis> lookback;
    Millis settled_until = kEndOfTime;  ///< The latest that progress() calls settled.
    bool takes_arrived = false;         ///< Its progress is that of remote write, as with no upstream.
  };

  /// The references must outlive this.
  OwnSite(const Settings& settings, Engine& engine, const Api& api, Terms terms);

  Result<Answer> evaluate(const ExprPtr& expr, const Grid& grid) override;
  TimeSet held_times(const Expr& expr, const Grid& grid) override;
  Status read_samples(const Selector& selector, TimeRange range, const Source::TakeSamples& take) override;
  StreamProgress progress(const Selector& selector) override;

  /// The body of a successful look-up or query.
  Result<std::string> get(const std::string& target) const;

 private:
  Dialect dialect() const;

  const bool has_upstream_;
  Engine& engine_;
  const Api& api_;
  const Terms terms_;
};

}  // namespace sketchcar
