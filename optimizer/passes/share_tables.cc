#include <algorithm>

#include "optimizer/passes/passes.h"
#include "precompute/tables/table_view.h"
#include "promql/parser/printer.h"

namespace sketchcar {
namespace {

/// Reading so few rows takes no time beside the rest of a request.
constexpr double kNegligibleRows = 100;
constexpr double kMostExtraRows = 2;

/// Without an upstream, a table's past can be had from no table that is newer.
bool would_lose_history(const Workload& workload, const TablePlan& host, const TablePlan& guest) {
  return !workload.settings.upstream && !workload.previous_tables_for(*guest.expr, guest.step).empty() &&
         workload.previous_tables_for(*host.expr, host.step).empty();
}

bool can_absorb(const Workload& workload, const DraftTable& host, const DraftTable& guest) {
  if (host.plan.sketch != guest.plan.sketch || guest.plan.step % host.plan.step != 0) return false;
  if (guest.plan.step != host.plan.step && guest.plan.history > host.plan.history) return false;
  const std::optional<TableView> view = view_of(host.plan, *guest.plan.expr);
  if (!view || would_lose_history(workload, host.plan, guest.plan)) return false;
  if (!view->regrouping && view->filters.empty()) return true;
  // A sketch's bound was proved for its own input and groups.
  return host.plan.sketch.family == Family::kExact && host.rows.is_known &&
         host.rows.count <= std::max(kNegligibleRows, kMostExtraRows * guest.rows.count);
}

void absorb(DraftTable& host, DraftTable& guest) {
  host.plan.history = std::max(host.plan.history, guest.plan.history);
  host.plan.is_preferred |= guest.plan.is_preferred;
  host.readers.insert(host.readers.end(), guest.readers.begin(), guest.readers.end());
  guest.readers.clear();
}

}  // namespace

void share_tables(const Workload& workload, std::vector<DraftTable>& tables) {
  std::unordered_map<std::string, std::vector<DraftTable*>> by_key;
  for (DraftTable& table : tables) by_key[table_key(*table.plan.expr)].push_back(&table);
  for (const auto& [key, kin] : by_key) {
    for (DraftTable* guest : kin) {
      const auto host = std::ranges::find_if(kin, [&](const DraftTable* other) {
        return other != guest && !other->readers.empty() && can_absorb(workload, *other, *guest);
      });
      if (host != kin.end()) absorb(**host, *guest);
    }
  }
  std::erase_if(tables, [](const DraftTable& table) { return table.readers.empty(); });
}

}  // namespace sketchcar
