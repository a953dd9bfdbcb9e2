#pragma once

#include "precompute/catalog/catalog.h"
#include "precompute/reading/metric_read.h"

namespace sketchcar {

/// The evaluator's view of the store, under the plan that held when it was made.
class StoreSource final : public Source {
 public:
  /// Whether readable() offers times at which panes may give no more than a bound.
  enum class Cuts { kTry, kRefuse };

  StoreSource(Catalog& catalog, const Dialect& dialect, Cuts cuts, const Tail* tail = nullptr);

  void note_last_step(Millis time) override { last_step_ = time; }
  TimeSet readable(const SeriesRead& request) override;
  Result<Doubt> read(const SeriesRead& request, Precision precision, RowSink& sink) override;
  Status read_samples(const Selector& selector, TimeRange range, const TakeSamples& take) override;
  bool has_histograms(const Selector& selector) override;
  Status read_mixed(const MixedRead& request, TakeMixed take) override;
  TimeSet tabulated(const Expr& expr, const Grid& grid, Precision precision) override;
  Result<Matrix> read_table(const Expr& expr, const Grid& grid, Precision precision) override;
  Result<Matrix> read_histogram_table(const Expr& expr, const Grid& grid,
                                      HistogramWorkspace& workspace) override;
  Error explain_gap(const SeriesRead& request) override;

 private:
  struct TableMatch {
    const Table* table;
    TableView view;
  };

  // These require Catalog::mutex. A name is as Catalog::for_each_matching() gives it.
  Millis usable_until(std::string_view name) const;
  Millis usable_until(const Table& table) const;
  TimeSet usable_samples(std::string_view name, const Metric& metric) const;
  TimeRange usable_panes(const Metric& metric) const;
  MetricView view_of_metric(std::string_view name, const Metric& metric, TimeRange span) const;

  std::vector<MetricView> views_for(const Selector& selector, TimeRange span) const;
  void add_tail(const Selector& selector, TimeRange span, std::vector<MetricView>& views) const;
  /// The first gap in `span`. Panes count if they can serve `function`, which may be null.
  Status check_held(const Selector& selector, TimeRange span, const WindowFunction* function) const;
  Error why_not_held(const Selector& selector, TimeRange range, const MetricView& view) const;
  /// The best first.
  std::vector<TableMatch> tables_for(const Expr& expr, const Grid& grid, Precision precision) const;
  using ReadCells = absl::FunctionRef<Result<Matrix>(const TableCells&, const TableView&)>;
  Result<Matrix> read_best_table(const Expr& expr, const Grid& grid, Precision precision, ReadCells read);

  Catalog& catalog_;
  const std::shared_ptr<const PlanInForce> plan_;
  const bool has_tables_;  // They were built for one dialect, which a request may override.
  const Cuts cuts_;
  const Tail* const tail_;
  Millis last_step_ = kStartOfTime;
};

}  // namespace sketchcar
