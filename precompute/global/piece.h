#pragma once

#include <string>
#include <vector>

#include "precompute/plan.h"
#include "precompute/tables/row_index.h"
#include "promql/model/matrix.h"
#include "promql/model/time_set.h"

namespace sketchcar {

/// Packed sketches or panes, one for each step. An empty one has nothing in it.
struct CellRow {
  Labels labels;
  std::vector<std::string> cells;
};

/// One site's value of a part, over some steps. No two rows of values or of cells have the same labels.
struct Piece {
  Grid grid;
  Matrix values;  ///< Native histograms are taken apart, as in a table.
  std::vector<CellRow> cells;
  SketchParams sketch;  ///< Of the cells.

  bool has_histograms() const;
  std::size_t memory_bytes() const;
};

/// Puts together pieces of one part at one site.
class PieceJoiner {
 public:
  explicit PieceJoiner(const Grid& grid) : whole_{grid, Matrix(grid.count)} {}

  /// Takes those steps of `piece` that lie in `times`, and that it has not got yet. Requires that they are
  /// among its own. Takes none if their sketches differ from those that it has.
  void add(Piece piece, const TimeSet& times = TimeSet(kAllTime));
  /// A step stands for all the time up to the next.
  const TimeSet& steps() const { return steps_; }
  Piece take() && { return std::move(whole_); }

 private:
  void copy(const Piece& piece, const Grid& part);

  Piece whole_;
  TimeSet steps_;
  RowIndex value_rows_;
  RowIndex cell_rows_;
};

/// The gate for points: moves each value to the middle of a bucket that is at most `tolerance` away from any
/// value in it, and makes the bucket its interval. So it changes only when it leaves that bucket. A value
/// that is as short to write stays exact.
void round_values(Matrix& values, double tolerance);
/// The interval of a value that has been rounded, which its last bit shows.
std::pair<double, double> bucket_around(double rounded);

}  // namespace sketchcar
