#include "sidecar/trust/band.h"

#include <algorithm>

#include "promql/eval/bound.h"

namespace sketchcar {

void move_to_edge(Answer& answer, BandEdge edge) {
  Matrix& matrix = answer.matrix;
  if (matrix.is_exact() || answer.guarantee.is_exact()) return;
  for (std::size_t row = 0; row < matrix.rows(); ++row) {
    const std::span<const double> ends = edge == BandEdge::kLower ? matrix.low(row) : matrix.high(row);
    const std::span<double> values = matrix.values(row);
    for (std::size_t step = 0; step < values.size(); ++step) {
      if (!is_absent(values[step])) values[step] = ends[step];
    }
  }
  std::erase(answer.infos, describe(answer.guarantee));
  answer.guarantee.relative = assess(matrix, {AccuracyTarget::kUnconstrained, 1, 1}).guarantee.relative;
  answer.infos.push_back(fmt::format("{} These are the {} bounds.", describe(answer.guarantee),
                                     edge == BandEdge::kLower ? "lower" : "upper"));
}

}  // namespace sketchcar
