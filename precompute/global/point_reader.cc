// Merges edges' points.

#include "precompute/global/hub_read.h"
#include "precompute/sketches/estimate_row.h"
#include "precompute/sketches/kll.h"
#include "precompute/tables/regrouper.h"
#include "promql/functions/group_index.h"

namespace sketchcar {
namespace {

struct Member {
  const Contribution* edge;
  std::size_t row;
};

struct Outputs {
  RowIndex labels;
  std::vector<std::vector<Member>> members;
};

Outputs outputs_of(std::span<const Contribution> edges, const Aggregate* aggregate) {
  Outputs outputs;
  for (const Contribution& edge : edges) {
    for (std::size_t row = 0; row < edge.copy->cells.size(); ++row) {
      const Labels& labels = edge.copy->cells.labels(row);
      if (!edge.view.selects(labels)) continue;
      const std::size_t output = outputs.labels.find_or_add(
          aggregate != nullptr ? group_labels(labels, aggregate->grouping) : labels);
      outputs.members.resize(outputs.labels.size());
      outputs.members[output].push_back({&edge, row});
    }
  }
  return outputs;
}

Cell cell_of(const Member& member, Millis time, const StreamPlan& stream) {
  return member.edge->has(time) ? Cell::load(member.edge->copy->cells.cell(member.row, time), stream)
                                : Cell();
}

Result<Matrix> merge_values(const StreamPlan& stream, const Outputs& outputs, const Aggregate* aggregate,
                            const Grid& grid) {
  // Series are only put side by side, for which any operator will do.
  Regrouper regrouper(aggregate != nullptr ? aggregate->op : AggregateOp::kMax, grid.count);
  std::vector<double> values(grid.count);
  for (std::size_t output = 0; output < outputs.members.size(); ++output) {
    std::vector<bool> is_taken(grid.count);
    for (const Member& member : outputs.members[output]) {
      bool has_any = false;
      for (std::size_t step = 0; step < grid.count; ++step) {
        const Cell cell = cell_of(member, grid.at(step), stream);
        values[step] = cell.empty() ? absent_value() : cell.value();
        if (cell.empty()) continue;
        if (aggregate == nullptr && is_taken[step]) return twice_sent(outputs.labels.labels(output));
        is_taken[step] = has_any = true;
      }
      if (has_any) regrouper.add(outputs.labels.labels(output), values);
    }
  }
  return regrouper.finish();
}

Result<Matrix> merge_quantiles(const StreamPlan& stream, const Outputs& outputs, double phi,
                               const Grid& grid) {
  const SketchParams& params = stream.sketch;
  std::optional<DDSketch> buckets;
  std::optional<KllSketch> ranks;
  params.family == Family::kKll ? void(ranks.emplace(params.k, params.seed))
                                : void(buckets.emplace(params.alpha));
  Matrix result(grid.count);
  EstimateRow row(grid.count);
  for (std::size_t output = 0; output < outputs.members.size(); ++output) {
    row.restart();
    for (std::size_t step = 0; step < grid.count; ++step) {
      ranks ? ranks->restart(params.seed + step) : buckets->clear();
      for (const Member& member : outputs.members[output]) {
        const std::string packed = cell_of(member, grid.at(step), stream).sketch;
        if (!packed.empty()) ranks ? ranks->add_packed(packed) : buckets->add_packed(packed);
      }
      if (buckets && buckets->count() > 0) row.set(step, buckets->quantile(phi));
      if (!ranks || ranks->empty()) continue;
      ASSIGN_OR_RETURN(const double value, ranks->quantile(phi));
      row.set(step, value);
      result.doubt = {std::max(result.doubt.rank, ranks->doubt().rank),
                      std::max(result.doubt.delta, ranks->doubt().delta)};
    }
    row.give(outputs.labels.labels(output), result);
  }
  return result;
}

}  // namespace

Error twice_sent(const Labels& labels) {
  return make_error(ErrorCode::kUnsupported,
                    "several edges send the series {}; give each Prometheus its own external labels",
                    labels.to_string());
}

Result<Matrix> read_points(const StreamPlan& stream, std::span<const Contribution> edges, const Expr& expr,
                           const Grid& grid) {
  const auto* aggregate = expr.as<Aggregate>();
  const Outputs outputs = outputs_of(edges, aggregate);
  if (stream.sketch.family == Family::kExact) return merge_values(stream, outputs, aggregate, grid);
  return merge_quantiles(stream, outputs, aggregate->parameter->as<NumberLiteral>()->value, grid);
}

}  // namespace sketchcar
