#pragma once

#include <memory>

#include "precompute/tables/block_rows.h"
#include "precompute/tables/table_view.h"
#include "promql/model/matrix.h"
#include "promql/model/result.h"

namespace sketchcar {

/// A table's contents: for each group, a value or a sketch at each multiple of the step. It does not know
/// which times are valid. Threads: many readers or one writer.
class TableCells {
 public:
  virtual ~TableCells() = default;

  /// The expression whose exact value write() takes.
  virtual const ExprPtr& input() const = 0;
  virtual bool is_exact() const = 0;
  /// Whether it has ever been given the rows of split_histograms().
  virtual bool has_histograms() const { return false; }
  virtual std::size_t rows() const = 0;
  virtual std::size_t memory_bytes() const = 0;

  /// Replaces the cells at the times of `grid`, whose step must be the table's.
  virtual void write(const Grid& grid, const Matrix& input) = 0;
  /// Requires that every time of `grid` is a multiple of the table's step.
  virtual Result<Matrix> read(const TableView& view, const Grid& grid) const = 0;
  /// Frees cells before `time`, a block at a time, so that some may stay.
  virtual void drop_before(Millis time) = 0;

  /// Gives `sink` every cell. Snapshots hold these bytes, so later versions must be able to load them.
  virtual void save(const BlockSink& sink) const = 0;
  /// Takes back one block that save() gave. Safe on any bytes: fails with kCorrupt unless they are valid.
  virtual Status load(const Labels& row, std::int64_t block, std::string_view bytes) = 0;
};

std::unique_ptr<TableCells> make_exact_cells(const TablePlan& plan);
std::unique_ptr<TableCells> make_quantile_cells(const TablePlan& plan);

/// Requires local_error(plan.sketch) and family_can_hold(plan.sketch, *plan.expr).
std::unique_ptr<TableCells> make_cells(const TablePlan& plan);

}  // namespace sketchcar
