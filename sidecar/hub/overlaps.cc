#include "sidecar/hub/overlaps.h"

#include "promql/functions/rows.h"

namespace sketchcar {

Result<Matrix> side_by_side(const std::vector<SitePiece>& pieces, std::size_t steps) {
  struct SiteRow {
    const SitePiece* from;
    std::size_t row;
    const Labels& labels() const { return from->piece.values.labels(row); }
  };
  std::vector<SiteRow> rows;
  Matrix all(steps);
  for (const SitePiece& one : pieces) {
    const Matrix& values = one.piece.values;
    for (std::size_t row = 0; row < values.rows(); ++row) rows.push_back({&one, row});
    all.doubt = {std::max(all.doubt.rank, values.doubt.rank), std::max(all.doubt.delta, values.doubt.delta)};
  }
  std::ranges::stable_sort(rows, std::less(), &SiteRow::labels);
  all.reserve(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Row row = rows[i].from->piece.values.row(rows[i].row);
    if (i == 0 || rows[i].labels() != rows[i - 1].labels()) {
      all.accept(rows[i].labels(), row);
    } else if (!overlap(row.values, all.values(all.rows() - 1))) {
      overlay(row, all, all.rows() - 1);
    } else {
      return make_error(
          ErrorCode::kUnsupported,
          "edges \"{}\" and \"{}\" both have the series {}; give each Prometheus external labels of its "
          "own, or a replica label",
          rows[i - 1].from->site->edges[0]->id(), rows[i].from->site->edges[0]->id(),
          rows[i].labels().to_string());
    }
  }
  return all;
}

Overlaps::Overlaps(const SplitPart& part, const Grid& grid, const SiteReads::Choice& sites,
                   const Dialect& dialect, SiteReads& reads)
    : reads_(reads), sites_(sites) {
  const auto start = [&](const std::vector<ExprPtr>& exprs, const SiteReads::Choice& at, bool is_check,
                         std::vector<PartAsk>& asks) {
    for (const ExprPtr& expr : exprs)
      reads.start(asks.emplace_back(PartAsk{.part = {.expr = expr}, .grid = grid, .is_check = is_check}), at);
  };
  const auto has_own_labels = [](const HubSite* site) {
    return site->site && !site->site->own_values.empty();
  };
  if (sites.size() > 1 || std::ranges::any_of(sites, has_own_labels))
    start(part.witnesses, sites_, /*is_check=*/true, witnesses_);
  // A twin counts only at the steps for which its series are known. One of the first release cannot list
  // them.
  std::ranges::copy_if(sites, std::back_inserter(twins_), [](const HubSite* site) {
    return site->has_twin && site->edges[0]->state().hello->started_at() != 0;
  });
  if (twins_.size() > 1 && part.is_partial)
    start(series_lists_for(*part.plan.expr, dialect), twins_, /*is_check=*/false, series_lists_);
}

Result<bool> Overlaps::are_joins_whole(const std::vector<SitePiece>& pieces) {
  for (const PartAsk& witness : witnesses_) {
    ASSIGN_OR_RETURN(const std::vector<SitePiece> keys, reads_.read(witness, sites_));
    const auto is_witnessed = [&](const SitePiece& one) {
      const auto own = std::ranges::find(keys, one.site, &SitePiece::site);
      return own != keys.end() && one.steps.without(own->steps).empty();
    };
    if (!std::ranges::all_of(pieces, is_witnessed) || !side_by_side(keys, witness.grid.count).ok())
      return false;
  }
  return true;
}

Status Overlaps::check_twins() {
  for (const PartAsk& list : series_lists_) {
    ASSIGN_OR_RETURN(const std::vector<SitePiece> series, reads_.read(list, twins_));
    RETURN_IF_ERROR(side_by_side(series, list.grid.count));
  }
  return {};
}

}  // namespace sketchcar
