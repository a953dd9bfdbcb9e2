#pragma once

#include "precompute/global/edge_copy.h"
#include "promql/eval/source.h"

namespace sketchcar {

/// The evaluator's view of the streams that one edge has pushed, as tables and panes.
class CopySource final : public Source {
 public:
  /// Uses the streams of `copy` that were made for the same site as `part`. `copy` must outlive this,
  /// unchanged.
  CopySource(const EdgeCopy& copy, const PartPlan& part, const Dialect& dialect, bool is_alive,
             bool takes_doubted);

  bool has_streams() const { return !streams_.empty(); }
  /// The times of `grid` for which read_part() is worth trying.
  TimeSet times_of(const PartPlan& part, const Grid& grid);
  /// As the site would give it, but values may have intervals unless `precision` is exact.
  Result<Piece> read_part(const PartPlan& part, const Grid& grid, Precision precision);
  /// Those of the stream that holds the cells of `part`, if one does.
  std::optional<SketchParams> sketch_of(const PartPlan& part, const Grid& grid) const;

  TimeSet readable(const SeriesRead& request) override;
  Result<Doubt> read(const SeriesRead& request, Precision precision, RowSink& sink) override;
  bool has_histograms(const Selector& selector) override;
  TimeSet tabulated(const Expr& expr, const Grid& grid, Precision precision) override;
  Result<Matrix> read_table(const Expr& expr, const Grid& grid, Precision precision) override;
  Result<Matrix> read_histogram_table(const Expr& expr, const Grid& grid,
                                      HistogramWorkspace& workspace) override;
  Error explain_gap(const SeriesRead& request) override;

 private:
  /// A stream that could give what is asked, and for which steps.
  struct Match {
    const StreamCopy* stream = nullptr;
    TableView view;
    Windows windows;  // What to read of it. For points only `ends` counts.
    TimeSet steps;
    ExprPtr viewed;  // What `view` points into, where that is no part of the query.
  };

  /// Makes `best` the one with more steps. `grid` is that of the query.
  void consider(Match match, const Grid& grid, Match& best) const;
  Match match_read(const SeriesRead& request) const;
  Match match_value(const Expr& expr, const Grid& grid) const;
  Match match_cells(const PartPlan& part, const Grid& grid) const;
  void consider_windows(const Expr& expr, const Grid& grid, bool wants_cells, Match& best) const;

  std::vector<const StreamCopy*> streams_;
  const Dialect dialect_;
  const bool is_alive_;
  const bool takes_doubted_;
};

}  // namespace sketchcar
