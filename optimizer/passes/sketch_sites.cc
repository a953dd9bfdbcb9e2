#include "optimizer/passes/sketch_sites.h"

#include <algorithm>

#include "optimizer/passes/propagation.h"
#include "precompute/tables/family_shapes.h"

namespace sketchcar {
namespace {

/// Keys beyond those returned let the members be certified, and serve a larger k or a lower threshold.
constexpr double kSpareKeys = 16;
constexpr double kMostHeavyKeys = 10'000;

Totals heavy_totals(const Workload& workload, const BoundQuery& query, std::size_t index,
                    const HeavyQuery& heavy) {
  const QueryNode& node = query.nodes[index];
  const bool is_topk = heavy.kind == HeavyQuery::Kind::kTop;
  Totals totals{.profile = values_of(workload, query, node.operands[is_topk ? 1 : 0]), .is_topk = is_topk};
  totals.has_negative = totals.profile.smallest.value_or(0) < 0;
  const ResultProfile returned = values_of(workload, query, index);
  totals.profile.smallest = returned.smallest ? returned.smallest : query.settings->hints.smallest;
  if (!totals.profile.smallest && !is_topk) totals.profile.smallest = heavy.limit;

  // No more totals can pass a threshold than their sum has room for.
  const double room = heavy.limit > 0 ? totals.profile.l1.value_or(0) / heavy.limit : 0;
  const double keys = is_topk ? heavy.limit : returned.groups.value_or(room);
  totals.heavy_keys = static_cast<std::uint32_t>(std::min(kMostHeavyKeys, 2 * keys + kSpareKeys));
  return totals;
}

Totals totals_at(const Workload& workload, const BoundQuery& query, std::size_t index) {
  if (const std::optional<HeavyQuery> heavy = as_heavy_query(*query.nodes[index].expr)) {
    return heavy_totals(workload, query, index, *heavy);
  }
  const ResultProfile profile = values_of(workload, query, index);
  return {.profile = profile, .has_negative = profile.smallest.value_or(0) < 0};
}

std::vector<Family> families_at(const Workload& workload, const BoundQuery& query, const QueryNode& node) {
  if (node.width > 1) return {};
  if (node.leaf) {
    const auto is_plannable = [&](std::size_t metric) {
      return workload.metrics[metric].is_plannable() && !workload.metrics[metric].has_histograms;
    };
    const bool has_panes = node.leaf->is_quantile() && std::ranges::all_of(node.metrics, is_plannable) &&
                           workload.options.runs(OptimizerPass::kChoosePanes);
    return has_panes ? std::vector{Family::kDDSketch} : std::vector<Family>();
  }
  std::vector<Family> families;
  // Totals of which only the largest are read are sketched with their reader.
  if (!node.can_be_table() || (node.parent && as_heavy_query(*query.nodes[*node.parent].expr)))
    return families;
  const std::uint32_t heavy_keys =
      as_heavy_query(*node.expr) ? static_cast<std::uint32_t>(kMostHeavyKeys) : 0;
  for (const Family family :
       {Family::kDDSketch, Family::kKll, Family::kHll, Family::kCountMin, Family::kCountSketch}) {
    if (family_can_hold({.family = family, .heavy_keys = heavy_keys}, *node.expr)) families.push_back(family);
  }
  return families;
}

}  // namespace

std::vector<SketchSite> find_sketch_sites(const Workload& workload, const BoundQuery& query) {
  const std::optional<Family>& pinned = query.settings->options.family;
  std::vector<SketchSite> sites;
  for (std::size_t index = 0; index < query.nodes.size(); ++index) {
    SketchSite site{index, families_at(workload, query, query.nodes[index])};
    std::erase_if(site.families, [&](Family family) { return family != pinned.value_or(family); });
    if (site.families.empty()) continue;
    if (!query.planned.target.is_exact() && std::ranges::any_of(site.families, counts_by_key)) {
      site.totals = totals_at(workload, query, index);
    }
    sites.push_back(std::move(site));
  }
  return sites;
}

}  // namespace sketchcar
