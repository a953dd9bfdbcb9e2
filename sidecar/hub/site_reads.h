#pragma once

#include "sidecar/hub/edge_reads.h"
#include "sidecar/hub/missing_sites.h"

namespace sketchcar {

/// One site's part, on the whole grid that was asked.
struct SitePiece {
  const HubSite* site;
  Piece piece;
  TimeSet steps;  ///< The others have nothing.
};

/// Gets one query's parts from all the sites that they may select. Of replicas, each step comes from the
/// first that has as many samples for it as any. For one thread.
class SiteReads {
 public:
  /// The references must outlive this.
  SiteReads(const SiteMap& sites, EdgeReads& edges, MissingSites& missing)
      : sites_(sites), edges_(edges), missing_(missing) {}

  using Choice = std::vector<const HubSite*>;
  Choice selected_by(const Expr& expr) const;

  /// Makes the calls that read() will need first, without waiting.
  void start(const PartAsk& ask, const Choice& sites);
  /// Leaves out the sites that have no step.
  Result<std::vector<SitePiece>> read(const PartAsk& ask, const Choice& sites);
  /// Those of any stream that has the cells of `ask`. Others would not merge with them.
  std::optional<SketchParams> pushed_sketch(const PartAsk& ask, const Choice& sites) const;

 private:
  using Replicas = std::vector<HubEdge*>;

  std::vector<PartAsk> counts_for(const PartAsk& ask) const;
  Result<EdgeReads::Got> read_site(const HubSite& site, const PartAsk& ask);
  /// For each replica, the steps for which it is the first with most samples.
  Result<std::vector<TimeSet>> best_steps(const Replicas& replicas, const Site& site, const PartAsk& ask,
                                          bool has_spare);

  const SiteMap& sites_;
  EdgeReads& edges_;
  MissingSites& missing_;
};

/// Those that take calls first, and of them those that failed longest ago.
std::vector<HubEdge*> by_preference(const HubSite& site);

}  // namespace sketchcar
