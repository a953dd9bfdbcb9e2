#pragma once

#include "promql/eval/evaluator.h"
#include "promql/eval/map_sink.h"
#include "promql/eval/route.h"
#include "promql/functions/aggregator.h"
#include "promql/functions/native/mixed_windows.h"
#include "promql/functions/notes.h"

namespace sketchcar {

/// Follows routes for one query. When a read, a table or a certification fails, it notes the failure and
/// plans again from the top, since the best node to fetch or to compute exactly may lie far above the
/// failure.
class Evaluation {
 public:
  /// Requires a supported expression whose anchors are fixed times. `upstream` may be null.
  Evaluation(const Query& query, Source& source, Upstream* upstream, Allowance& allowance);

  /// The query's value on `grid`, a part of its own. Fails with kNotCovered where upstream would have to
  /// supply all but `least_local_share` of it, naming what is not held; but with kInexact if that is needed
  /// only because approximate values did not suffice.
  Result<Matrix> run(const Grid& grid, Precision precision, double least_local_share);

  /// Whether the last run() did.
  bool used_upstream() const { return used_upstream_; }
  const Notes& notes() const { return notes_; }
  /// Those for which values of the last run() stand. Null if it has none.
  std::shared_ptr<const HistogramPool> result_histograms() const {
    return result_has_histograms_ && histograms_ ? histograms_->pool : nullptr;
  }

  using VisitRow = absl::FunctionRef<Status(const Labels&, std::span<const double>)>;

 private:
  struct Fetched {
    const Expr* expr;
    Grid grid;
    Matrix matrix;
  };

  // Where a node's value comes from: evaluation.cc.
  Result<Matrix> attempt(const Grid& grid, Precision precision, double least_local_share);
  /// Why the first read that `route` cannot make locally cannot be made.
  std::optional<Error> find_gap(const Route& route);
  Result<Matrix> evaluate(const Route& route, const Grid& grid);
  Result<Matrix> assemble(const Route& route, const Grid& grid);
  Result<Matrix> read_table(const Route& route, const Grid& grid);
  Result<Matrix> fetch(const Route& route, const Grid& grid);
  Result<Matrix> put_in_order(const Route& route, const Matrix& matrix);
  /// Notes a failure if exact input or Prometheus's order would cure `error`, and returns it.
  Error after_failure(const Route& route, Error error);

  // How it is computed from its operands: computation.cc.
  Result<Matrix> compute(const Route& route, const Grid& grid);
  /// Fails if `matrix` or its intervals do, as after_failure() says.
  Result<Matrix> certified(const Route& route, Result<Matrix> matrix);
  Result<Matrix> apply_node(const Route& route, const Grid& grid);
  /// Of an aggregation. It has no rows if there is none.
  Result<Matrix> parameter_of(const Route& route, const Grid& grid);
  Result<Matrix> apply_aggregate(const Route& route, const Grid& grid);
  Result<Matrix> apply_limit(const Route& route, const Grid& grid);
  /// A row for each key that the rows of a node have, which spares holding those.
  Result<Matrix> occupied_keys(const Route& route, const VectorMatching& matching, const Grid& grid);
  /// For a node that is neither a window, an aggregation nor a number.
  Operation operation_of(const Route& route, const Grid& grid);
  Operation plain_operation_of(const Expr& expr, const Grid& grid);
  Result<Matrix> apply_window(const Route& route, const Grid& grid);

  // How its rows reach a sink: streaming.cc.
  /// Whether they need not all be held for that.
  bool can_stream(const Route& route, const Grid& grid) const;
  Result<Doubt> stream(const Route& route, const Grid& grid, RowSink& sink);
  /// Likewise, where it can_stream().
  Result<Doubt> pass_through(const Route& route, const Grid& grid, RowSink& sink);
  /// As stream(), but rows that are held anyway come in the order that suits a ranking.
  Result<Doubt> stream_scattered(const Route& route, const Grid& grid, RowSink& sink);
  Result<Doubt> stream_mapped(const Route& route, std::size_t mapped, const Grid& grid, RowSink& sink);
  Result<Doubt> stream_join(const Route& route, const Grid& grid, RowSink& sink);
  Result<Doubt> stream_window(const Route& route, const Grid& grid, RowSink& sink, HistogramUse use = {});
  Result<Doubt> stream_subquery(const Route& route, const Windows& windows, RowSink& sink);
  Result<Doubt> read_series(const Route& route, const Grid& grid, const Windows& windows, RowSink& sink);

  /// Notes a failure if upstream could cure `error`, and returns it.
  Error after_failed_read(const Route& route, const Windows& windows, Error error);

  // Where it takes native histograms: histogram_computation.cc.
  HistogramWorkspace& histograms();
  Result<Matrix> apply_to_histograms(const Route& route, const Grid& grid);
  /// As evaluate(), for an operand of such a node.
  Result<Matrix> beside_histograms(const Route& route, const Grid& grid);
  /// Likewise, but a row's histograms may be gone once `visit` returns.
  Status visit_rows(const Route& route, const Grid& grid, VisitRow visit, GroupSums* sums = nullptr);
  Result<Doubt> stream_mixed(const Route& route, const Grid& grid, const Windows& windows, RowSink& sink,
                             HistogramUse use);
  Result<Matrix> aggregate_histograms(const Route& route, const Grid& grid);
  Result<Matrix> read_out(const Route& route, const Grid& grid);
  Result<Matrix> operate_on_histograms(const Route& route, const Grid& grid);

  /// Whether the result must be a certain Prometheus's, and not just one that Prometheus might give.
  bool must_equal_upstream() const { return upstream_ != nullptr || query_.use != Query::Use::kAnswer; }

  const Query& query_;
  Source& source_;
  Upstream* upstream_;
  Allowance& allowance_;
  Notes notes_;
  std::optional<HistogramWorkspace> histograms_;
  bool result_has_histograms_ = false;
  FailedAttempts failures_;
  std::map<const Expr*, Error> read_errors_;  // The causes of `failures_.failed_reads`.
  bool has_new_failure_ = false;
  bool used_upstream_ = false;
  std::vector<Fetched> fetched_;  // So that a new attempt asks nothing twice.
};

/// Blames `doubt`, a kInexact, for the want of state that the exact retry after it met.
Error after_retry(const Error& doubt, Error retry);

}  // namespace sketchcar
