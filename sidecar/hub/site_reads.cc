#include "sidecar/hub/site_reads.h"

#include "optimizer/global/split.h"
#include "precompute/leaves.h"
#include "promql/eval/route.h"
#include "sidecar/global/protocol.h"

namespace sketchcar {
namespace {

constexpr const char* kNeverHeard = "it has not been heard from";

Millis reach_of(const Expr& expr, const Dialect& dialect) {
  Millis reach = 0;
  for (const Leaf& leaf : leaves_of(expr, kMinute, dialect))
    reach = std::max(reach, leaf.is_anchored ? kEndOfTime : leaf.farthest);
  return reach;
}

Grid hull_of(const TimeSet& steps, const Grid& grid) {
  return grid.within({steps.ranges().front().first, steps.ranges().back().last});
}

}  // namespace

std::vector<HubEdge*> by_preference(const HubSite& site) {
  if (site.edges.size() == 1) return {site.edges[0].get()};
  std::vector<std::tuple<bool, Millis, std::size_t>> ranks;
  for (const std::shared_ptr<HubEdge>& edge : site.edges) {
    const HubEdge::State state = edge->state();
    ranks.emplace_back(!state.is_connected, state.failed_at, ranks.size());
  }
  std::ranges::sort(ranks);
  std::vector<HubEdge*> edges;
  edges.reserve(ranks.size());
  for (const auto& rank : ranks) edges.push_back(site.edges[std::get<std::size_t>(rank)].get());
  return edges;
}

SiteReads::Choice SiteReads::selected_by(const Expr& expr) const {
  const std::vector<Leaf> leaves = leaves_of(expr, kMinute, {});
  Choice chosen;
  for (const HubSite& site : sites_.sites) {
    if (!site.site ||
        std::ranges::any_of(leaves, [&](const Leaf& leaf) { return site.site->may_match(*leaf.selector); }))
      chosen.push_back(&site);
  }
  return chosen;
}

std::vector<PartAsk> SiteReads::counts_for(const PartAsk& ask) const {
  std::vector<PartAsk> counts;
  if (ask.is_check) return counts;
  for (ExprPtr& expr : sample_counts_for(*ask.part.expr, edges_.terms().dialect))
    counts.push_back({.part = {.expr = std::move(expr)}, .grid = ask.grid, .is_check = true});
  return counts;
}

void SiteReads::start(const PartAsk& ask, const Choice& sites) {
  for (const HubSite* site : sites) {
    if (site->site) edges_.start(*by_preference(*site).front(), *site->site, ask);
  }
  for (const HubSite* site : sites) {
    if (site->edges.size() == 1) continue;
    for (const PartAsk& count : counts_for(ask)) {
      for (HubEdge* replica : by_preference(*site)) edges_.start(*replica, *site->site, count);
    }
  }
}

std::optional<SketchParams> SiteReads::pushed_sketch(const PartAsk& ask, const Choice& sites) const {
  for (const HubSite* site : sites) {
    for (const std::shared_ptr<HubEdge>& edge : site->edges) {
      if (auto sketch = site->site ? edges_.pushed_sketch(*edge, *site->site, ask) : std::nullopt)
        return sketch;
    }
  }
  return std::nullopt;
}

Result<std::vector<TimeSet>> SiteReads::best_steps(const Replicas& replicas, const Site& site,
                                                   const PartAsk& ask, bool has_spare) {
  const Grid& grid = ask.grid;
  // An answer that is at hand does not wait long for one that might be fuller.
  const Millis patience =
      has_spare ? std::min(edges_.terms().timeout / 2, kLongestSilence) : edges_.terms().timeout;
  std::vector<std::vector<double>> samples(replicas.size(), std::vector<double>(grid.count));
  for (const PartAsk& count : counts_for(ask)) {
    const auto length = static_cast<double>(leaves_of(*count.part.expr, kMinute, {})[0].length);
    for (std::size_t replica = 0; replica < replicas.size(); ++replica) {
      ASSIGN_OR_RETURN(const EdgeReads::Got got, edges_.read(*replicas[replica], site, count, patience));
      for (std::size_t step = 0; step < grid.count && got.piece.values.rows() > 0; ++step) {
        if (const double value = got.piece.values.row(0).values[step]; !is_absent(value))
          samples[replica][step] += value / length;
      }
    }
  }
  std::vector<TimeSet> steps(replicas.size());
  for (std::size_t step = 0; step < grid.count; ++step) {
    const auto best =
        std::ranges::max_element(samples, {}, [step](const auto& counts) { return counts[step]; });
    steps[static_cast<std::size_t>(best - samples.begin())].add(
        {grid.at(step), grid.at(step) + grid.step - 1});
  }
  return steps;
}

Result<EdgeReads::Got> SiteReads::read_site(const HubSite& site, const PartAsk& ask) {
  if (!site.site) return EdgeReads::Got{.why_not_all = kNeverHeard};
  const Replicas replicas = by_preference(site);
  const Millis timeout = edges_.terms().timeout;
  const bool has_second = replicas.size() > 1 && replicas[1]->is_connected();
  ASSIGN_OR_RETURN(EdgeReads::Got first,
                   edges_.read(*replicas[0], *site.site, ask, has_second ? timeout / 2 : timeout));
  if (replicas.size() == 1) return first;

  const TimeSet all = all_steps(ask.grid);
  ASSIGN_OR_RETURN(const std::vector<TimeSet> best,
                   best_steps(replicas, *site.site, ask, first.steps == all));
  PieceJoiner whole(ask.grid);
  const auto fill = [&](HubEdge& replica, const TimeSet& wanted) -> Status {
    const TimeSet steps = wanted.without(whole.steps());
    if (steps.empty()) return {};
    PartAsk some = ask;
    some.grid = hull_of(steps, ask.grid);
    ASSIGN_OR_RETURN(EdgeReads::Got got, edges_.read(replica, *site.site, some, timeout));
    whole.add(std::move(got.piece), got.steps.intersection(steps));
    return {};
  };
  for (std::size_t replica = 1; replica < replicas.size(); ++replica)
    RETURN_IF_ERROR(fill(*replicas[replica], best[replica]));
  whole.add(std::move(first.piece), first.steps);
  for (std::size_t replica = 1; replica < replicas.size(); ++replica)
    RETURN_IF_ERROR(fill(*replicas[replica], all));
  TimeSet steps = whole.steps();
  return EdgeReads::Got{std::move(whole).take(), std::move(steps), std::move(first.why_not_all)};
}

Result<std::vector<SitePiece>> SiteReads::read(const PartAsk& ask, const Choice& sites) {
  start(ask, sites);
  std::vector<SitePiece> pieces;
  for (const HubSite* site : sites) {
    ASSIGN_OR_RETURN(EdgeReads::Got got, read_site(*site, ask));
    const TimeSet lacking = all_steps(ask.grid).without(got.steps);
    if (!lacking.empty() && !ask.is_check)
      missing_.note_missing(*site, hull_of(lacking, ask.grid).span(),
                            reach_of(*ask.part.expr, edges_.terms().dialect), got.why_not_all);
    const TimeSet counting =
        ask.is_check ? got.steps : steps_in(missing_.note_steps(*site, got.steps, lacking), ask.grid);
    if (counting.empty()) continue;
    if (counting != got.steps) {
      PieceJoiner rest(ask.grid);
      rest.add(std::move(got.piece), counting);
      got = {std::move(rest).take(), counting};
    }
    if (!ask.is_check) missing_.note_present();
    pieces.push_back({site, std::move(got.piece), std::move(got.steps)});
  }
  return pieces;
}

}  // namespace sketchcar
