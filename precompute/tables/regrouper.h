#pragma once

#include "precompute/tables/row_index.h"
#include "promql/model/matrix.h"
#include "promql/model/result.h"
#include "promql/parser/ast.h"

namespace sketchcar {

/// Merges the exact results of an aggregation over disjoint groups into its result over their unions.
class Regrouper {
 public:
  /// Requires is_regroupable(op).
  Regrouper(AggregateOp op, std::size_t steps) : op_(op), merged_(steps) {}

  void reserve(std::size_t groups) { merged_.reserve(groups); }
  void add(const Labels& group, std::span<const double> values);
  /// Fails with kInexact where sums cancel so far that the rounding of the parts would show.
  Result<Matrix> finish();

 private:
  AggregateOp op_;
  RowIndex groups_;
  Matrix merged_;
  std::vector<double> magnitudes_;  // For sums: the largest part of each cell.
};

}  // namespace sketchcar
