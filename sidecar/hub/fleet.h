#pragma once

#include <set>
#include "sidecar/hub/hub_edge.h"

namespace sketchcar {

struct HubSite {
  std::optional<Site> site;  ///< Nothing for an edge that has never said what it is.
  std::vector<std::shared_ptr<HubEdge>> edges;
  bool has_twin = false;  ///< Another site has the same labels, so only their series can tell them apart.

  friend bool operator==(const HubSite&, const HubSite&) = default;
};

struct SiteMap {
  std::vector<HubSite> sites;
  std::vector<Site> known;  ///< Those of them that have a Site.
};

/// A hub's edges, and the sites that they make up. Safe on any thread.
class Fleet {
 public:
  using Pairs = std::set<std::pair<std::string, std::string>>;

  /// `settings` must outlive this.
  Fleet(const HubSettings& settings, Clock clock);

  /// An edge that is left out keeps its history.
  void list(const std::vector<std::string>& ids);
  std::shared_ptr<HubEdge> find(const std::string& id) const;
  /// One that is new is not listed.
  std::shared_ptr<HubEdge> find_or_add(const std::string& id);
  std::vector<std::shared_ptr<HubEdge>> edges() const;  // In order of id.
  void introduce(HubEdge& edge, wire::Hello hello);
  /// Those that are not listed, and were last heard before `time`.
  void forget_before(Millis time);

  /// The same object for as long as the sites stay the same.
  std::shared_ptr<const SiteMap> sites() const;

 private:
  const HubSettings& settings_;
  const Clock clock_;
  mutable std::mutex mutex_;  // Guards the rest, and is taken before an edge's.
  std::map<std::string, std::shared_ptr<HubEdge>> edges_;
  mutable std::shared_ptr<const SiteMap> sites_ = std::make_shared<SiteMap>();
  mutable Pairs seen_alike_;  // The edges that have scraped the same targets.
  mutable bool are_sites_outdated_ = true;
};

}  // namespace sketchcar
