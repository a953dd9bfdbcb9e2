#include <algorithm>

#include "optimizer/passes/passes.h"
#include "precompute/tables/table_view.h"

namespace sketchcar {
namespace {

/// Reading so few rows takes no time beside the rest of a request.
constexpr double kNegligibleRows = 100;
constexpr double kMostExtraRows = 2;

bool can_absorb(const DraftTable& host, const DraftTable& guest) {
  if (host.plan.sketch != guest.plan.sketch || guest.plan.step % host.plan.step != 0) return false;
  if (guest.plan.step != host.plan.step && guest.plan.history > host.plan.history) return false;
  const std::optional<TableView> view = view_of(host.plan, *guest.plan.expr);
  if (!view || guest.must_stay) return false;
  if (!view->regrouping && view->filters.empty()) return true;
  // A sketch's bound was proved for its own input and groups.
  return host.plan.sketch.family == Family::kExact && host.rows.is_known &&
         host.rows.count <= std::max(kNegligibleRows, kMostExtraRows * guest.rows.count);
}

bool is_dropped(const DraftTable& table) { return table.readers.empty() && !table.must_stay; }

void absorb(DraftTable& host, DraftTable& guest) {
  host.plan.history = std::max(host.plan.history, guest.plan.history);
  host.plan.is_preferred |= guest.plan.is_preferred;
  host.readers.insert(host.readers.end(), guest.readers.begin(), guest.readers.end());
  guest.readers.clear();
}

}  // namespace

void share_tables(std::vector<DraftTable>& tables) {
  std::unordered_map<std::string, std::vector<DraftTable*>> by_key;
  for (DraftTable& table : tables) by_key[table_key(*table.plan.expr)].push_back(&table);
  for (const auto& [key, kin] : by_key) {
    for (DraftTable* guest : kin) {
      const auto host = std::ranges::find_if(kin, [&](const DraftTable* other) {
        return other != guest && !is_dropped(*other) && can_absorb(*other, *guest);
      });
      if (host != kin.end()) absorb(**host, *guest);
    }
  }
  std::erase_if(tables, is_dropped);
}

}  // namespace sketchcar
