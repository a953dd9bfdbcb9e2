#pragma once

#include "precompute/reading/window_cover.h"
#include "precompute/state/state.h"

namespace sketchcar {

/// The evaluator's view of the store, under the plan that held when it was made.
class StoreSource final : public Source {
 public:
  /// Whether readable() offers times at which panes may give no more than a bound.
  enum class Cuts { kTry, kRefuse };

  StoreSource(const State& state, const Dialect& dialect, Cuts cuts, SliverPolicy slivers,
              const Tail* tail = nullptr);

  void note_last_step(Millis time) override { last_step_ = time; }
  TimeSet readable(const SeriesRead& request) override;
  Result<Doubt> read(const SeriesRead& request, Precision precision, RowSink& sink) override;
  TimeSet tabulated(const Expr& expr, const Grid& grid, Precision precision) override;
  Result<Matrix> read_table(const Expr& expr, const Grid& grid, Precision precision) override;
  Error explain_gap(const SeriesRead& request) override;

 private:
  struct TableMatch {
    const Table* table;
    TableView view;
  };

  Result<std::vector<const Metric*>> metrics_of(const Selector& selector) const;
  // These require State::mutex.
  Coverage coverage_of(const Metric& metric) const;
  Millis usable_until(const Metric& metric) const;
  Millis usable_until(const Table& table) const;
  TimeSet usable_samples(const Metric& metric) const;
  TimeSet usable_panes(const Metric& metric, std::size_t level) const;

  TimeSet readable(const Metric& metric, const SeriesRead& request) const;
  Status read(const Metric& metric, const SeriesRead& request, Precision precision, const Grouping* grouping,
              RowSink& sink) const;
  /// The best first.
  std::vector<TableMatch> tables_for(const Expr& expr, const Grid& grid, Precision precision) const;

  const State& state_;
  const std::shared_ptr<const Catalog> catalog_;
  const bool has_tables_;  // They were built for one dialect, which a request may override.
  const Cuts cuts_;
  const SliverPolicy slivers_;
  const Tail* const tail_;
  Millis last_step_ = kStartOfTime;
};

}  // namespace sketchcar
