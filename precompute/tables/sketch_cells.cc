#include "precompute/tables/sketch_cells.h"

#include "precompute/sketches/count_min.h"
#include "precompute/sketches/count_sketch.h"
#include "promql/functions/group_index.h"

namespace sketchcar {

std::vector<RowGroup> group_rows(const Matrix& matrix, const Grouping& grouping) {
  GroupIndex index(grouping);
  std::vector<RowGroup> groups;
  for (std::size_t row = 0; row < matrix.rows(); ++row) {
    const std::size_t group = index.add(matrix.labels(row));
    if (group == groups.size()) groups.push_back({group_labels(matrix.labels(row), grouping)});
    groups[group].rows.push_back(row);
  }
  return groups;
}

std::unique_ptr<FrequencySketch> make_frequency_sketch(const SketchParams& params) {
  if (params.family == Family::kCountMin) return std::make_unique<CountMin>(params);
  return std::make_unique<CountSketch>(params);
}

void sketch_step(const Matrix& totals, std::size_t step, std::uint64_t seed, FrequencySketch& sketch) {
  std::vector<WeightedKey> batch;
  batch.reserve(totals.rows());
  for (std::size_t row = 0; row < totals.rows(); ++row) {
    const double value = totals.row(row).values[step];
    if (!is_absent(value)) batch.push_back({totals.labels(row).hash(), value});
  }
  sketch.restart(seed);
  sketch.add(batch);
}

Result<Estimate> estimate_of(const FrequencySketch& family, const FrequencySketch::View& sketch,
                             const Labels& key) {
  if (const std::optional<Estimate> estimate = family.estimate(sketch, key.hash())) return *estimate;
  return Error{ErrorCode::kInexact, "a sketch met a sum for which its family has no bound"};
}

}  // namespace sketchcar
