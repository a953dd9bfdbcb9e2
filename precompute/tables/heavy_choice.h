#pragma once

#include "precompute/sketches/ddsketch.h"
#include "precompute/tables/family_shapes.h"
#include "precompute/tables/row_index.h"
#include "promql/model/matrix.h"

namespace sketchcar {

struct WeighedKey {
  Labels key;
  Estimate estimate;
};
using WeighedKeys = std::vector<WeighedKey>;

/// Those of `named` that `query` returns, where no other key weighs more than `others`, if there is any.
/// Fails with kInexact unless the intervals decide that.
Result<WeighedKeys> certify_heavy(WeighedKeys named, std::optional<double> others, const HeavyQuery& query);

Error undecided(std::string_view what);

/// Sets one step of `result`, which has intervals, and whose rows `rows` numbers.
void write_keys(const WeighedKeys& keys, std::size_t step, RowIndex& rows, Matrix& result);

}  // namespace sketchcar
