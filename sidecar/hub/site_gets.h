#pragma once

#include "precompute/look_up.h"
#include "promql/eval/source.h"
#include "sidecar/hub/edge_reads.h"
#include "sidecar/hub/missing_sites.h"

namespace sketchcar {

/// Asks every replica of the sites through its own API, for what needs no merging but a union. For one
/// thread.
class SiteGets {
 public:
  /// The references must outlive this.
  SiteGets(const SiteMap& sites, EdgeReads& edges, MissingSites& missing)
      : sites_(sites), edges_(edges), missing_(missing) {}

  Result<LookUpResult> look_up(const LookUp& asked, std::vector<std::string>& warnings);
  /// As Source::read_samples(), but with no stale markers. A series comes from the replica that has most of
  /// it.
  Status read_samples(const Selector& selector, TimeRange range, const Source::TakeSamples& take);

 private:
  /// The targets to ask of a site, which are none if nothing is selected there.
  using TargetsFor = std::function<std::vector<std::string>(const Site&)>;
  /// Is given the body for the target at that position.
  using TakeBody =
      std::function<Status(const HubSite&, const HubEdge&, std::size_t target, std::string_view body)>;

  /// Returns the sites that were asked and did not answer.
  Result<std::vector<const HubSite*>> get_all(const TargetsFor& targets_for, TimeRange times,
                                              const TakeBody& take);

  const SiteMap& sites_;
  EdgeReads& edges_;
  MissingSites& missing_;
};

}  // namespace sketchcar
