// Every candidate is sized and then checked here, so that no cost can revive an illegal one.

#include <algorithm>

#include "optimizer/passes/passes.h"
#include "optimizer/passes/propagation.h"
#include "optimizer/passes/sketch_sites.h"

namespace sketchcar {
namespace {

using Reason = Rejection::Reason;

/// Past this, sites are tried only all together.
constexpr std::size_t kMostSingleSites = 8;

struct Layer {
  const SketchSite* site;
  Family family;
  friend bool operator==(const Layer&, const Layer&) = default;
};
using Layers = std::vector<Layer>;

/// Each site alone, each family wherever it can go, and every site with its first family.
std::vector<Layers> combinations_of(const std::vector<SketchSite>& sites) {
  std::vector<Layers> combinations;
  std::map<Family, Layers> by_family;
  Layers everywhere;
  const auto add = [&](const Layers& layers) {
    if (!layers.empty() && std::ranges::count(combinations, layers) == 0) combinations.push_back(layers);
  };
  for (const SketchSite& site : sites) {
    everywhere.push_back({&site, site.families.front()});
    for (const Family family : site.families) {
      by_family[family].push_back({&site, family});
      if (sites.size() <= kMostSingleSites) add({{&site, family}});
    }
  }
  for (const auto& [family, layers] : by_family) add(layers);
  add(everywhere);
  return combinations;
}

class Proposer {
 public:
  Proposer(const Workload& workload, BoundQuery& query)
      : workload_(workload), query_(query), target_(query.planned.target) {}

  void propose(const Layers& layers) {
    if (target_.is_exact())
      return refuse(layers, {Reason::kTargetNotSatisfied, "the target admits only exact answers"});
    const std::size_t legal_before = query_.legal.size();
    const std::size_t rejected_before = query_.rejected.size();
    propose_previous(layers);
    for (const BudgetSplit& split : workload_.options.allocator->propose(target_, layers.size())) {
      Candidate candidate{.split = split.name};
      for (std::size_t i = 0; i < layers.size(); ++i) {
        const auto& [site, family] = layers[i];
        candidate.sketches.push_back(
            {site->node, size_sketch(family, split.shares.at(i), site->totals), split.shares.at(i)});
      }
      check(layers, candidate);
      file(std::move(candidate));
    }
    const auto misses = std::span(query_.rejected).subspan(rejected_before);
    const auto is_too_coarse = [](const Candidate& miss) {
      return miss.rejection->reason == Reason::kTargetNotSatisfied;
    };
    if (query_.legal.size() == legal_before && (layers.size() > 1 || misses.empty()) &&
        std::ranges::all_of(misses, is_too_coarse)) {
      refuse(layers, {Reason::kNoLegalAllocation, "no split of the target suits every layer"});
    }
  }

 private:
  /// The previous plan's parameters, if they are still legal.
  void propose_previous(const Layers& layers) {
    Candidate candidate{.split = "as planned before"};
    for (const auto& [site, family] : layers) {
      const std::vector<const TablePlan*>& tables = query_.nodes[site->node].previous_tables;
      const auto held =
          std::ranges::find(tables, family, [](const TablePlan* table) { return table->sketch.family; });
      if (held == tables.end()) return;
      candidate.sketches.push_back({site->node, (*held)->sketch, target_});
    }
    check(layers, candidate);
    if (!candidate.rejection) file(std::move(candidate));
  }

  void check(const Layers& layers, Candidate& candidate) const {
    std::map<std::size_t, ValueGuarantee> local;
    for (std::size_t i = 0; i < layers.size(); ++i) {
      const OrRejection<ValueGuarantee> own =
          local_guarantee(candidate.sketches[i].params, layers[i].site->totals);
      if (const auto* rejection = std::get_if<Rejection>(&own)) {
        candidate.rejection = *rejection;
        return;
      }
      local[layers[i].site->node] = std::get<ValueGuarantee>(own);
    }
    OrRejection<std::vector<ValueGuarantee>> result = propagate(workload_, query_, local);
    auto* guarantees = std::get_if<std::vector<ValueGuarantee>>(&result);
    candidate.rejection =
        guarantees != nullptr ? check_target(guarantees->back(), target_) : std::get<Rejection>(result);
    if (!candidate.rejection) candidate.guarantees = std::move(*guarantees);
  }

  /// Splits that round to the same sketches are one candidate.
  void file(Candidate candidate) {
    std::vector<Candidate>& list = candidate.rejection ? query_.rejected : query_.legal;
    const auto is_same = [&](const Candidate& other) {
      return std::ranges::equal(other.sketches, candidate.sketches,
                                [](const SketchChoice& a, const SketchChoice& b) {
                                  return a.node == b.node && a.params == b.params;
                                });
    };
    if (std::ranges::none_of(list, is_same)) list.push_back(std::move(candidate));
  }

  void refuse(const Layers& layers, Rejection rejection) {
    Candidate& candidate = query_.rejected.emplace_back(Candidate{.rejection = std::move(rejection)});
    for (const auto& [site, family] : layers) candidate.sketches.push_back({site->node, {.family = family}});
  }

  const Workload& workload_;
  BoundQuery& query_;
  const AccuracyTarget target_;
};

ResultProfile profile_of(const BoundQuery& query, const std::vector<SketchSite>& sites) {
  for (const SketchSite& site : sites) {
    if (site.totals.profile.groups || site.totals.profile.l1) return site.totals.profile;
  }
  const auto first = std::ranges::find_if(query.nodes, &QueryNode::is_first_aggregation);
  if (first == query.nodes.end() || !first->rows.is_known) return {};
  return {.groups = first->rows.count};
}

}  // namespace

void propose_sketches(const Workload& workload, BoundQuery& query) {
  query.legal.emplace_back();
  const bool is_on = workload.options.runs(OptimizerPass::kProposeSketches);
  const std::vector<SketchSite> sites =
      is_on ? find_sketch_sites(workload, query) : std::vector<SketchSite>();
  query.profile = profile_of(query, sites);
  Proposer proposer(workload, query);
  for (const Layers& layers : combinations_of(sites)) proposer.propose(layers);

  const Family pinned = query.settings->options.family.value_or(Family::kExact);
  if (pinned == Family::kExact || !sites.empty()) return;
  query.rejected.push_back(
      {.sketches = {{query.nodes.size() - 1, {.family = pinned}}},
       .rejection = Rejection{Reason::kUnsupportedComposition, "it can hold no part of this query"}});
}

}  // namespace sketchcar
