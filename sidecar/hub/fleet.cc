#include "sidecar/hub/fleet.h"

#include "sidecar/global/protocol.h"

#include <absl/container/flat_hash_map.h>

#include <set>

namespace sketchcar {
namespace {

struct Member {
  std::string id;
  Labels external_labels;
  std::vector<std::uint32_t> targets;
  bool is_listed = false;
};

/// Nothing where the samples of their targets cannot tell.
std::optional<bool> scrape_alike(const Member& a, const Member& b) {
  // A full sample says nothing of the hashes above its last.
  std::uint32_t last = std::numeric_limits<std::uint32_t>::max();
  for (const Member* one : {&a, &b}) {
    if (one->targets.size() >= kSampledTargets) last = std::min(last, one->targets.back());
  }
  const auto is_sampled = [last](std::uint32_t hash) { return hash <= last; };
  const auto fewest =
      std::min(std::ranges::count_if(a.targets, is_sampled), std::ranges::count_if(b.targets, is_sampled));
  std::vector<std::uint32_t> shared;
  std::ranges::set_intersection(a.targets, b.targets, std::back_inserter(shared));
  return fewest > 0 ? std::optional(2 * std::ssize(shared) > fewest) : std::nullopt;
}

/// Requires the same labels but for the replica labels. The shards of one Prometheus may differ only in those
/// too, but they scrape other targets. An edge that was renamed succeeds the one that it was.
bool are_replicas(const Member& a, const Member& b, Fleet::Pairs& seen_alike) {
  const std::optional<bool> are_alike = scrape_alike(a, b);
  // The targets of one that is away stay as they were, while the other's move on.
  if (are_alike == true) seen_alike.emplace(a.id, b.id);
  const bool were_alike = seen_alike.contains({a.id, b.id});
  if (a.external_labels != b.external_labels) return were_alike || !are_alike.has_value();
  return were_alike && !a.external_labels.empty() && !(a.is_listed && b.is_listed);
}

void add_own_values(const Site& more, Site& site) {
  for (const auto& [name, values] : more.own_values) {
    if (site.labels.get(name).empty()) continue;
    const auto [own, is_new] = site.own_values.try_emplace(name, values);
    if (values.empty()) own->second.clear();
    if (!is_new && !own->second.empty()) own->second.insert(own->second.end(), values.begin(), values.end());
  }
}

SiteMap sites_of(const std::map<std::string, std::shared_ptr<HubEdge>>& edges,
                 const std::vector<std::string>& replica_labels, Fleet::Pairs& seen_alike) {
  SiteMap map;
  absl::flat_hash_map<Labels, std::vector<std::pair<std::size_t, Member>>>
      firsts;  // Of each site with those labels.
  for (const auto& [id, edge] : edges) {
    const HubEdge::State state = edge->state();
    if (!state.hello) {
      if (state.is_listed) map.sites.push_back({std::nullopt, {edge}});
      continue;
    }
    const Site own = read_site(*state.hello);
    const Member member{
        id, own.labels, {state.hello->targets().begin(), state.hello->targets().end()}, state.is_listed};
    const Labels labels = own.labels.dropping(replica_labels);
    auto& alike = firsts[labels];
    auto first = std::ranges::find_if(
        alike, [&](const auto& one) { return are_replicas(one.second, member, seen_alike); });
    if (first == alike.end()) {
      first = alike.emplace(first, map.sites.size(), member);
      map.sites.push_back({Site{labels}});
    }
    map.sites[first->first].edges.push_back(edge);
    add_own_values(own, *map.sites[first->first].site);
  }
  for (HubSite& site : map.sites) {
    if (!site.site) continue;
    site.has_twin = firsts[site.site->labels].size() > 1;
    map.known.push_back(*site.site);
  }
  return map;
}

}  // namespace

Fleet::Fleet(const HubSettings& settings, Clock clock) : settings_(settings), clock_(std::move(clock)) {
  list(settings.edges);
}

void Fleet::list(const std::vector<std::string>& ids) {
  for (const std::string& id : ids) find_or_add(id);
  const std::set<std::string_view> listed(ids.begin(), ids.end());
  const std::lock_guard lock(mutex_);
  for (const auto& [id, edge] : edges_) {
    const bool is_listed = listed.contains(id);
    edge->update([&](HubEdge::State& state) { state.is_listed = is_listed; });
    if (!is_listed) edge->disconnect("it has been removed from hub.edges");
  }
  are_sites_outdated_ = true;
}

std::shared_ptr<HubEdge> Fleet::find(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  const auto found = edges_.find(id);
  return found != edges_.end() ? found->second : nullptr;
}

std::shared_ptr<HubEdge> Fleet::find_or_add(const std::string& id) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<HubEdge>& edge = edges_[id];
  if (!edge) edge = std::make_shared<HubEdge>(id, settings_, clock_);
  return edge;
}

std::vector<std::shared_ptr<HubEdge>> Fleet::edges() const {
  std::vector<std::shared_ptr<HubEdge>> all;
  const std::lock_guard lock(mutex_);
  all.reserve(edges_.size());
  for (const auto& [id, edge] : edges_) all.push_back(edge);
  return all;
}

void Fleet::introduce(HubEdge& edge, wire::Hello hello) {
  const std::lock_guard lock(mutex_);
  edge.update([&](HubEdge::State& state) {
    if (state.hello && hello.targets().empty()) *hello.mutable_targets() = state.hello->targets();
    if (state.hello && state.hello->SerializeAsString() == hello.SerializeAsString()) return;
    state.hello = hello;
    state.is_saved = false;
    are_sites_outdated_ = true;
  });
}

void Fleet::forget_before(Millis time) {
  const std::lock_guard lock(mutex_);
  are_sites_outdated_ |= std::erase_if(edges_, [&](const auto& entry) {
                           const HubEdge::State state = entry.second->state();
                           const std::shared_lock reading(entry.second->copy_mutex);
                           return !state.is_listed && state.heard_at.value_or(kStartOfTime) < time &&
                                  entry.second->copy.streams().empty();
                         }) > 0;
}

std::shared_ptr<const SiteMap> Fleet::sites() const {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(are_sites_outdated_, false)) return sites_;
  SiteMap fresh = sites_of(edges_, settings_.replica_labels, seen_alike_);
  if (fresh.sites != sites_->sites) sites_ = std::make_shared<const SiteMap>(std::move(fresh));
  return sites_;
}

}  // namespace sketchcar
