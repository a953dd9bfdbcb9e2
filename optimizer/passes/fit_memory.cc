// Only sizes that are known count here. What is merely assumed is left to the store's own limit.

#include <algorithm>

#include "optimizer/costs/sizes.h"
#include "optimizer/passes/passes.h"

namespace sketchcar {
namespace {

/// The rest is for growth until the next profile, and for error in the prediction.
constexpr double kUsableShare = 0.9;

struct Frugality {
  double sample_share;  ///< Of the limit, for samples that no query needs.
  double memory_price;  ///< As a multiple of the usual.
};
constexpr Frugality kRounds[] = {{0.6, 1}, {0.3, 1}, {0.15, 10}, {0.05, 100}, {0, 1e6}};

double limit_of(const Workload& workload) {
  return static_cast<double>(workload.settings.storage.memory_limit_bytes);
}

bool fits(const Workload& workload, const Draft& draft) {
  return draft.known_bytes <= kUsableShare * limit_of(workload);
}

QueryLayout cheapest_layout(const Workload& workload, const BoundQuery& query, const Terms& terms) {
  const auto rank = [&](const QueryLayout& layout) {
    return std::tuple(!layout.is_buildable, !query.is_pinned_to(*layout.candidate), layout.unserved,
                      layout.score);
  };
  std::optional<QueryLayout> best;
  for (const Candidate& candidate : query.legal) {
    QueryLayout layout = choose_tables(workload, query, candidate, terms);
    if (!best || rank(layout) < rank(*best)) best = std::move(layout);
  }
  return *std::move(best);
}

Draft draft_on(const Workload& workload, const Frugality& frugality) {
  Draft draft{.terms = {workload.options.prices,
                        retain_samples(workload, frugality.sample_share * limit_of(workload))}};
  draft.terms.prices.byte *= frugality.memory_price;
  for (const BoundQuery& query : workload.queries) {
    draft.layouts.emplace_back();
    if (!query.planned.why_forwarded) draft.layouts.back() = cheapest_layout(workload, query, draft.terms);
  }
  assemble(workload, draft);
  return draft;
}

/// The first that fits, or else the most frugal.
Draft most_generous_draft(const Workload& workload) {
  Draft draft;
  for (const Frugality& frugality : kRounds) {
    draft = draft_on(workload, frugality);
    if (fits(workload, draft) || !workload.options.runs(OptimizerPass::kFitMemory)) break;
  }
  return draft;
}

Draft only(const Workload& workload, const Draft& draft, std::span<const std::size_t> queries) {
  Draft part{.terms = draft.terms};
  part.layouts.resize(draft.layouts.size());
  for (const std::size_t query : queries) part.layouts[query] = draft.layouts[query];
  assemble(workload, part);
  return part;
}

/// The known bytes that each query reads: all of them, and its part where others read them too.
struct Burden {
  double alone = 0;
  double shared = 0;
};

/// By query. A table's size can be known where its metric's is not: that of `sum(x)` has one row.
std::vector<double> known_table_bytes(const Workload& workload, const Draft& draft) {
  std::vector<double> bytes(draft.layouts.size());
  for (const DraftTable& table : draft.tables) {
    if (!table.rows.is_known) continue;
    std::set<std::size_t> queries;
    for (const auto& [query, node] : table.readers) queries.insert(query);
    for (const std::size_t query : queries) bytes[query] += table_bytes(workload.options.units, table);
  }
  return bytes;
}

std::vector<Burden> burdens_of(const Workload& workload, const Draft& draft) {
  std::vector<double> readers(workload.metrics.size());
  for (const auto& layout : draft.layouts) {
    for (std::size_t i = 0; layout && i < layout->leaves.size(); ++i) ++readers[layout->leaves[i].metric];
  }
  const std::vector<double> in_tables = known_table_bytes(workload, draft);
  std::vector<Burden> burdens(draft.layouts.size());
  for (std::size_t query = 0; query < burdens.size(); ++query) {
    const std::optional<QueryLayout>& layout = draft.layouts[query];
    if (!layout) continue;
    std::set<std::size_t> metrics;
    for (const LeafService& leaf : layout->leaves) {
      if (workload.metrics[leaf.metric].series.is_known) metrics.insert(leaf.metric);
    }
    const bool is_sized = !metrics.empty() || workload.queries[query].settings->hints.groups;
    burdens[query].alone = burdens[query].shared = is_sized ? layout->cost.bytes : in_tables[query];
    for (const std::size_t metric : metrics) {
      const double bytes = sample_bytes(workload.options.units, workload.metrics[metric],
                                        draft.terms.sample_retention[metric]);
      burdens[query].alone += bytes;
      burdens[query].shared += bytes / readers[metric];
    }
  }
  return burdens;
}

/// Keeps the queries of most worth for each byte, configured ones first, as many as fit.
void shed_queries(Workload& workload, const Draft& draft) {
  const std::vector<Burden> burdens = burdens_of(workload, draft);
  std::vector<std::size_t> order;
  for (std::size_t query = 0; query < burdens.size(); ++query) {
    if (draft.layouts[query]) order.push_back(query);
  }
  std::ranges::stable_sort(order, {}, [&](std::size_t index) {
    const BoundQuery& query = workload.queries[index];
    // To displace another, a query that was shed must be worth twice as much.
    const double bytes_per_worth =
        burdens[index].shared / std::max(query.worth, 1e-9) * (query.was_shed ? 2 : 1);
    return std::tuple(burdens[index].alone > kUsableShare * limit_of(workload), query.settings->is_learned,
                      bytes_per_worth);
  });
  std::size_t kept = 0;
  for (std::size_t too_many = order.size(); too_many - kept > 1;) {
    const std::size_t middle = (kept + too_many) / 2;
    (fits(workload, only(workload, draft, std::span(order).first(middle))) ? kept : too_many) = middle;
  }
  // One that is too large must not keep out the smaller ones behind it.
  double room =
      kUsableShare * limit_of(workload) - only(workload, draft, std::span(order).first(kept)).known_bytes;
  for (const std::size_t query : std::span(order).subspan(kept)) {
    if (query != order[kept] && burdens[query].alone <= room) {
      room -= burdens[query].alone;
      continue;
    }
    workload.queries[query].planned.why_forwarded = make_error(
        ErrorCode::kTooLarge, "it needs about {:.1f} MiB, for which storage.memory_limit has no room",
        std::max(0.1, burdens[query].alone / kMebibyte));
  }
}

}  // namespace

Draft fit_memory(Workload& workload) {
  Draft draft = most_generous_draft(workload);
  while (workload.options.runs(OptimizerPass::kFitMemory) && !fits(workload, draft)) {
    shed_queries(workload, draft);
    draft = most_generous_draft(workload);
  }
  return draft;
}

}  // namespace sketchcar
