// The count of an aggregation's groups, which sites may share. A cell is a HyperLogLog.

#include <cmath>

#include "precompute/global/summaries/families.h"
#include "precompute/sketches/hyperloglog.h"

namespace sketchcar {
namespace {

// A key's labels compress to a few bytes, and a register to under half of one.
bool pays(const SummaryInput& input) {
  return rows_per_group(input) >= std::exp2(input.plan.sketch.precision - 1);
}

Result<Piece> summarise(const SummaryInput& input) {
  HyperLogLog sketch(input.plan.sketch);
  return pack_groups(input, [&](std::span<const std::size_t> rows, std::size_t /*step*/, std::string& out) {
    sketch.restart(input.plan.sketch.seed);  // The same at each step, so that few registers change.
    for (const std::size_t row : rows) sketch.add(input.rows.labels(row).hash());
    sketch.pack(out);
    return Status();
  });
}

Result<Matrix> merge(const SummaryMerge& merge) {
  HyperLogLog sketch(merge.sketch);
  Result<Matrix> result =
      merge_groups(merge, [&](std::span<const std::string_view> cells) -> Result<Estimate> {
        sketch.restart(merge.sketch.seed);
        RETURN_IF_ERROR(add_cells(cells, sketch));
        return sketch.empty() ? Estimate{absent_value()} : sketch.estimate();
      });
  if (result.ok()) result->doubt.delta = merge.sketch.delta;
  return result;
}

}  // namespace

const Summary kDistinctCounts{operand_of_aggregation, pays, summarise, merge};

}  // namespace sketchcar
