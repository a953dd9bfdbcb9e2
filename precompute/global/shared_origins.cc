// Finds edges whose sums hold the same series.

#include <algorithm>

#include "precompute/global/hub_read.h"

namespace sketchcar {
namespace {

/// One roster of one edge, and the units in which a read meets it.
struct Claim {
  const Contribution* edge;
  TimeSet units;
};

bool has_selected_row(const Contribution& edge) {
  for (std::size_t row = 0; row < edge.copy->cells.size(); ++row) {
    if (edge.view.selects(edge.copy->cells.labels(row))) return true;
  }
  return false;
}

}  // namespace

Status check_origins(std::span<const Contribution> edges, TimeRange units) {
  std::vector<Claim> claims;
  std::vector<std::pair<std::uint64_t, std::size_t>> claimed;  // An origin, and a position in `claims`.
  for (const Contribution& edge : edges) {
    if (edges.size() == 1 || !has_selected_row(edge)) continue;
    for (const Roster& roster : edge.copy->rosters) {
      if (!roster.units.overlaps(units)) continue;
      for (const std::uint64_t origin : roster.origins) claimed.emplace_back(origin, claims.size());
      claims.push_back({&edge, roster.units.clipped(units)});
    }
  }
  std::ranges::sort(claimed);
  for (auto one = claimed.begin(); one != claimed.end(); ++one) {
    for (auto other = one + 1; other != claimed.end() && other->first == one->first; ++other) {
      const Claim& a = claims[one->second];
      const Claim& b = claims[other->second];
      // One edge's rosters never share a unit.
      if (a.units.intersection(b.units).empty()) continue;
      return make_error(ErrorCode::kUnsupported,
                        "edges \"{}\" and \"{}\" have the same external labels or the same series, which "
                        "would count twice; give each Prometheus its own external labels",
                        *a.edge->id, *b.edge->id);
    }
  }
  return {};
}

}  // namespace sketchcar
