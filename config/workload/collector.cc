#include "config/workload/collector.h"

#include <algorithm>
#include <tuple>

namespace sketchcar {
namespace {

auto identity_of(const QuerySettings& query) {
  const auto& [target, step, window, family] = query.options;
  return std::tie(query.expr, query.is_instant, target.relative, target.rank, target.delta, step, window,
                  family);
}

}  // namespace

void QueryCollector::add(QuerySettings query, InventoryItem& item) {
  if (source.overrides_step) query.options.step = source.options.step;
  const auto same = std::find_if(queries.begin(), queries.end(), [&query](const QuerySettings& other) {
    return identity_of(other) == identity_of(query);
  });
  const auto position = static_cast<std::size_t>(same - queries.begin());
  if (std::count(item.queries.begin(), item.queries.end(), position) == 0) item.queries.push_back(position);
  if (same == queries.end()) {
    queries.push_back(std::move(query));
  } else {
    same->runs_per_minute += query.runs_per_minute;
  }
}

void QueryCollector::add(InventoryItem item) {
  for (const std::string& reason : item.skipped)
    note(item.origin, fmt::format("a query of {:?} is skipped: {}", item.title, reason));
  inventory.items.push_back(std::move(item));
}

void QueryCollector::note(std::string_view origin, std::string_view text) {
  inventory.notes.push_back(fmt::format("{}: {}", origin, text));
}

}  // namespace sketchcar
