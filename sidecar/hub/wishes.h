#pragma once

#include "sidecar/hub/hub_planning.h"

namespace sketchcar {

/// Tells each edge which streams to push, and which of their units the hub lacks.
/// step() is for one thread; is_settled() is safe on any.
class Wishes {
 public:
  /// The references must outlive this.
  Wishes(const HubSettings& settings, PrometheusVersion version, HubPlanning& planning, Downlink& downlink,
         Clock clock)
      : settings_(settings),
        version_(version),
        planning_(planning),
        downlink_(downlink),
        clock_(std::move(clock)) {}

  /// Greets the edges that are not connected. Sends the wishes that are due if `knows_holdings`.
  void step(bool knows_holdings);
  /// Whether each edge that is connected has the latest.
  bool is_settled() const;

 private:
  struct Told {
    std::map<std::uint64_t, PartPlan> streams;
    std::uint64_t plan_id = 0;
    Millis at = kStartOfTime;
  };

  void send(HubEdge& edge, std::map<std::uint64_t, PartPlan> streams, std::uint64_t plan_id, bool repeats_all,
            Told& told);

  const HubSettings& settings_;
  const PrometheusVersion version_;
  HubPlanning& planning_;
  Downlink& downlink_;
  const Clock clock_;
  std::map<std::string, Told> told_;
  Millis last_round_ = kStartOfTime;
  mutable std::mutex mutex_;  // Guards the setting of the next, and its reading by other threads.
  std::shared_ptr<const HubPlanning::Current> followed_;
};

}  // namespace sketchcar
