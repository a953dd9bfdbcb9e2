// Sums and distinct counts from edges' Count-Min, Count-Sketch and HyperLogLog windows.
// docs/edges-accuracy.md derives the bounds.

#include "precompute/global/gate.h"
#include "precompute/global/hub_read.h"
#include "precompute/sketches/bounds.h"
#include "precompute/sketches/count_min.h"
#include "precompute/sketches/count_sketch.h"
#include "precompute/sketches/estimate_row.h"
#include "precompute/sketches/hyperloglog.h"

namespace sketchcar {
namespace {

/// One unit of one edge that lies in the window.
struct Part {
  const Contribution* edge;
  Millis time;
  Cell cell;
  double epsilon;
};

Error uncertified(std::string_view why) {
  return make_error(ErrorCode::kInexact, "the edges' sketches cannot answer: {}", why);
}

Result<std::vector<Part>> parts_in(const StreamPlan& stream, std::span<const Contribution> edges,
                                   TimeRange range) {
  std::vector<Part> parts;
  const Grid units = units_touching(range, stream.length);
  for (const Contribution& edge : edges) {
    const std::optional<std::size_t> row = edge.copy->cells.find(sketch_row());
    for (std::size_t unit = 0; row && edge.has(range.last) && unit < units.count; ++unit) {
      const Millis time = units.at(unit);
      Cell cell = Cell::load(edge.copy->cells.cell(*row, time), stream);
      const Pane pane = cell.pane();
      const double epsilon = is_gated(pane, stream) ? edge.epsilon_of(time) : 0;
      if (cell.sketch.empty() || (epsilon == 0 && pane.summary.last.time < range.first)) continue;
      const bool may_have_swung = epsilon > 0 && stream.sketch.family == Family::kCountSketch &&
                                  range.last < edge.edge->times().highest;
      if (range.first > time - stream.length + 1 || pane.summary.last.time > range.last || may_have_swung) {
        return uncertified("the range cuts one of their windows");
      }
      parts.push_back({&edge, time, std::move(cell), epsilon});
    }
  }
  return parts;
}

/// Edges may share keys, so each one's unsent keys may all be new to the union.
Estimate count_distinct(const SketchParams& params, std::span<const Part> parts) {
  HyperLogLog sketch(params);
  double unsent = 0;
  for (const Part& part : parts) {
    sketch.add_packed(part.cell.sketch);
    unsent += static_cast<double>(most_unsent(part.cell.words[Cell::kCount], part.epsilon));
  }
  Estimate estimate = sketch.estimate();
  estimate.high += unsent;
  return estimate;
}

class KeySums {
 public:
  KeySums(const SketchParams& params, std::size_t steps) : params_(params), result_(steps) {
    result_.add_intervals();
    if (params.family == Family::kCountMin) sketch_ = std::make_unique<CountMin>(params);
    if (params.family == Family::kCountSketch) sketch_ = std::make_unique<CountSketch>(params);
  }

  Status add_step(std::size_t step, std::span<const Part> parts) {
    sketch_->restart(params_.seed);
    double drift = 0;  // The most by which the gate has held back any one counter.
    double norm = 0;   // No less than the present norm of the weights.
    for (const Part& part : parts) {
      RETURN_IF_ERROR(sketch_->merge(part.cell.sketch, Direction::kAdd));
      const double weight = FrequencySketch::View(part.cell.sketch).totals().norm;
      const double gated =
          params_.family == Family::kCountMin || part.epsilon == 0 ? weight : counter_norm(part.cell.sketch);
      drift += Reach(gated, part.epsilon).high - gated;
      norm += Reach(weight, part.epsilon).high;
    }
    std::string packed;
    sketch_->pack(packed);
    if (packed.empty()) return uncertified("they are empty");
    const FrequencySketch::View merged(packed);
    for (const Part& part : parts) {
      const PackedRows& cells = part.edge->copy->cells;
      for (std::size_t row = 0; row < cells.size(); ++row) {
        if (cells.labels(row) == sketch_row() || cells.cell(row, part.time).empty()) continue;
        const std::optional<Estimate> estimate = sketch_->estimate(merged, cells.labels(row).hash());
        if (!estimate) return uncertified("they met a value that their family cannot take");
        set(cells.labels(row), step, widened(*estimate, drift, norm));
      }
    }
    return {};
  }

  Matrix finish() { return std::move(result_); }

 private:
  Estimate widened(const Estimate& copy, double drift, double norm) const {
    if (drift == 0) return copy;
    if (params_.family == Family::kCountMin) return {copy.value, copy.low, copy.high + drift};
    const double error = drift + local_error(params_)->epsilon * norm;
    return {copy.value, copy.value - error, copy.value + error};
  }

  void set(const Labels& labels, std::size_t step, const Estimate& estimate) {
    const std::size_t row = keys_.find_or_add(labels);
    if (row == result_.rows()) result_.add_row(labels);
    result_.values(row)[step] = estimate.value;
    result_.low(row)[step] = estimate.low;
    result_.high(row)[step] = estimate.high;
  }

  const SketchParams& params_;
  std::unique_ptr<FrequencySketch> sketch_;
  RowIndex keys_;
  Matrix result_;
};

}  // namespace

Result<Matrix> read_sketches(const StreamPlan& stream, std::span<const Contribution> edges,
                             const Windows& windows) {
  const std::size_t steps = windows.ends.count;
  const bool counts_keys = stream.sketch.family == Family::kHll;
  KeySums sums(stream.sketch, steps);
  EstimateRow counts(steps);
  counts.restart();
  for (std::size_t step = 0; step < steps; ++step) {
    ASSIGN_OR_RETURN(const std::vector<Part> parts, parts_in(stream, edges, windows.at(step)));
    if (parts.empty()) continue;
    if (counts_keys) {
      counts.set(step, count_distinct(stream.sketch, parts));
    } else {
      RETURN_IF_ERROR(sums.add_step(step, parts));
    }
  }
  Matrix result = sums.finish();
  counts.give({}, result);
  result.doubt.delta = local_error(stream.sketch)->delta;
  return result;
}

}  // namespace sketchcar
