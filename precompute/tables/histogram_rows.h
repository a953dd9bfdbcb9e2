#pragma once

#include "precompute/tables/table_view.h"
#include "promql/functions/native/workspace.h"
#include "promql/model/matrix.h"

// A table keeps native histograms as the store does: a row of markers, and a row for each component.

namespace sketchcar {

/// `values` with each of its histograms, which are in `pool`, taken apart.
Matrix split_histograms(const Matrix& values, const HistogramPool& pool);

/// Puts them together again in the workspace's pool, and regroups them as `view` says.
Result<Matrix> join_histograms(const Matrix& rows, const TableView& view, HistogramWorkspace& workspace);

}  // namespace sketchcar
