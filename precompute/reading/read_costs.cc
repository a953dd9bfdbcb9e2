#include "precompute/reading/read_costs.h"

#include <algorithm>

#include "precompute/chunks/chunk.h"

namespace sketchcar {
namespace {

// Where a name follows, it is the case of sketchcar_benchmarks that measures it. The others are estimates.
constexpr double kPassedSampleNs = 0.6;  // sample_decoded, and a share of the times
constexpr double kAddedSampleNs = 2;
constexpr double kRankedSampleNs = 8;
constexpr double kSeekNs = 200;
constexpr double kSummaryNs = 30;      // pane_read
constexpr double kSketchPaneNs = 150;  // sketch_pane_read

bool adds_up(const WindowFunction* function) {
  return function != nullptr && (function->parts & (kSumPart | kVariancePart)) != 0;
}

}  // namespace

ReadCosts::ReadCosts(const Shape& shape)
    : shape_(shape),
      ranks_(shape.function != nullptr && shape.function->name == "quantile_over_time"),
      sample_ns_(ranks_                    ? kRankedSampleNs
                 : adds_up(shape.function) ? kAddedSampleNs
                                           : kPassedSampleNs) {}

double ReadCosts::length_read() const {
  return static_cast<double>(shape_.length) +
         (shape_.windows - 1) * static_cast<double>(std::min(shape_.step, shape_.length));
}

double ReadCosts::of_samples() const {
  return kSeekNs + sample_ns_ * length_read() / static_cast<double>(shape_.interval);
}

double ReadCosts::of_pieces(double pieces, double length) const {
  const double samples = length / static_cast<double>(shape_.interval);
  const double decoded = ranks_ ? samples : std::min(samples, pieces * Chunk::kMaxSamples);
  return kSeekNs * pieces + sample_ns_ * decoded + kSummaryNs * (samples - decoded) / Chunk::kMaxSamples;
}

double ReadCosts::without_panes() const {
  const WindowFunction* const function = shape_.function;
  if (function == nullptr || function->from_summary == nullptr || function->reads_stale_markers)
    return of_samples();
  const double pieces = shape_.step > shape_.length ? shape_.windows : 2 * shape_.windows - 1;
  return std::min(of_samples(), of_pieces(pieces, length_read()) + kSummaryNs * shape_.windows);
}

double ReadCosts::of_panes(double panes, double pieces, double pieces_length) const {
  return (ranks_ ? kSketchPaneNs : kSummaryNs) * (panes + shape_.windows) + of_pieces(pieces, pieces_length);
}

}  // namespace sketchcar
