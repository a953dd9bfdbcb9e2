// quantile. A cell is a DDSketch or a KLL sketch.

#include "precompute/global/summaries/families.h"
#include "precompute/sketches/bounds.h"
#include "precompute/sketches/kll.h"
#include "precompute/sketches/seeding.h"

namespace sketchcar {
namespace {

bool pays(const SummaryInput& input) {
  constexpr double kLeastSaving = 4;
  const double rows = rows_per_group(input);
  return kLeastSaving * expected_cell_bytes(input.plan.sketch, rows) <= rows * sizeof(double);
}

Result<Piece> summarise(const SummaryInput& input) {
  std::vector<double> values;
  return pack_groups(input, [&](std::span<const std::size_t> rows, std::size_t step, std::string& out) {
    values.clear();
    for (const std::size_t row : rows) values.push_back(input.rows.row(row).values[step]);
    // The sites' sketches are merged, so they must not toss the same coins.
    out = pack_quantiles(values, input.plan.sketch, input.rows.labels(rows[0]).hash() + step);
    return Status();
  });
}

Result<Matrix> merge_buckets(const SummaryMerge& merge, double phi) {
  DDSketch sketch(merge.sketch.alpha);
  return merge_groups(merge, [&](std::span<const std::string_view> cells) -> Result<Estimate> {
    sketch.clear();
    RETURN_IF_ERROR(add_cells(cells, sketch));
    return sketch.count() > 0 ? sketch.quantile(phi) : Estimate{absent_value()};
  });
}

Result<Matrix> merge_ranks(const SummaryMerge& merge, double phi) {
  KllSketch sketch(merge.sketch.k, merge.sketch.seed);
  Doubt doubt;
  std::uint64_t seed = merge.sketch.seed;
  Result<Matrix> result =
      merge_groups(merge, [&](std::span<const std::string_view> cells) -> Result<Estimate> {
        sketch.restart(++seed);
        RETURN_IF_ERROR(add_cells(cells, sketch));
        if (sketch.empty()) return Estimate{absent_value()};
        ASSIGN_OR_RETURN(const double value, sketch.quantile(phi));
        doubt = {std::max(doubt.rank, sketch.doubt().rank), std::max(doubt.delta, sketch.doubt().delta)};
        return Estimate{value, value, value};
      });
  if (result.ok()) result->doubt = doubt;
  return result;
}

Result<Matrix> merge(const SummaryMerge& merge) {
  const double phi = merge.expr.as<Aggregate>()->parameter->as<NumberLiteral>()->value;
  return (merge.sketch.family == Family::kKll ? merge_ranks : merge_buckets)(merge, phi);
}

}  // namespace

const Summary kQuantiles{operand_of_aggregation, pays, summarise, merge};

std::string pack_quantiles(std::span<const double> values, const SketchParams& params, std::uint64_t salt) {
  std::string packed;
  if (params.family == Family::kDDSketch) {
    DDSketch sketch(params.alpha);
    sketch.add(values);
    sketch.pack(packed);
  } else if (params.family == Family::kKll) {
    KllSketch sketch(params.k, derive_seed(params.seed, salt));
    for (const double value : values) sketch.add(value);
    sketch.pack(packed);
  }
  return packed;
}

}  // namespace sketchcar
