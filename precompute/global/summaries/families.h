#pragma once

#include <absl/functional/function_ref.h>

#include "precompute/global/summaries/summary.h"
#include "precompute/sketches/ddsketch.h"

namespace sketchcar {

extern const Summary kMoments;
extern const Summary kQuantiles;
extern const Summary kDistinctCounts;
extern const Summary kSetCounts;
extern const Summary kHeavyKeys;
extern const Summary kSharedGrid;

// For those that have a cell for each group of an aggregation.

std::vector<ExprPtr> operand_of_aggregation(const Expr& expr);
double rows_per_group(const SummaryInput& input);

/// Is given the rows of one group that have a value at one step.
using PackCell =
    absl::FunctionRef<Status(std::span<const std::size_t> rows, std::size_t step, std::string& out)>;
Result<Piece> pack_groups(const SummaryInput& input, PackCell pack);

/// Is given the cells of one group at one step, which are some. An absent value is an Estimate too.
using MergeCells = absl::FunctionRef<Result<Estimate>(std::span<const std::string_view> cells)>;
Result<Matrix> merge_groups(const SummaryMerge& merge, MergeCells estimate);

/// Safe on any bytes: fails with kCorrupt at the first cell that `sketch` cannot take.
template <typename Sketch>
Status add_cells(std::span<const std::string_view> cells, Sketch& sketch) {
  for (const std::string_view cell : cells) {
    RETURN_IF_ERROR(sketch.check_packed(cell));
    sketch.add_packed(cell);
  }
  return {};
}

}  // namespace sketchcar
