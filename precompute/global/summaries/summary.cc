#include "precompute/global/summaries/summary.h"

#include "precompute/global/summaries/families.h"
#include "precompute/sketches/estimate_row.h"
#include "precompute/tables/family_shapes.h"
#include "precompute/tables/sketch_cells.h"
#include "promql/functions/group_index.h"
#include "promql/parser/inspect.h"

namespace sketchcar {
namespace {

bool ranks_distinct_counts(const Expr& expr) {
  const std::optional<HeavyQuery> heavy = as_heavy_query(expr);
  return heavy && family_can_hold({Family::kHll}, *heavy->totals);
}

const Grouping& grouping_of(const Expr& expr) { return expr.as<Aggregate>()->grouping; }

}  // namespace

const Summary* summary_of(const PartPlan& plan) {
  const Expr& expr = *plan.expr;
  const auto if_so = [&](bool fits, const Summary& summary) {
    return fits && plan.kind == PartKind::kPoints ? &summary : nullptr;
  };
  const bool names_keys = plan.sketch.heavy_keys > 0;
  switch (plan.sketch.family) {
    case Family::kDDSketch:
    case Family::kKll: return if_so(family_can_hold(plan.sketch, expr), kQuantiles);
    case Family::kHll: return if_so(family_can_hold(plan.sketch, expr), kDistinctCounts);
    case Family::kTheta: return if_so(!set_operands_of(expr).empty(), kSetCounts);
    case Family::kHydra: return if_so(names_keys && ranks_distinct_counts(expr), kSharedGrid);
    default: break;
  }
  if (names_keys) return if_so(as_heavy_query(expr).has_value(), kHeavyKeys);
  return if_so(aggregates_with(expr, AggregateOp::kStddev, AggregateOp::kStdvar), kMoments);
}

std::vector<ExprPtr> operand_of_aggregation(const Expr& expr) { return {expr.as<Aggregate>()->inner}; }

double rows_per_group(const SummaryInput& input) {
  GroupIndex groups(grouping_of(*input.plan.expr));
  for (std::size_t row = 0; row < input.rows.rows(); ++row) groups.add(input.rows.labels(row));
  return static_cast<double>(input.rows.rows()) /
         static_cast<double>(std::max<std::size_t>(groups.size(), 1));
}

Result<Piece> pack_groups(const SummaryInput& input, PackCell pack) {
  Piece piece{input.grid, Matrix(input.grid.count), {}, input.plan.sketch};
  std::vector<std::size_t> present;
  for (const RowGroup& group : group_rows(input.rows, grouping_of(*input.plan.expr))) {
    CellRow& row = piece.cells.emplace_back(group.labels, std::vector<std::string>(input.grid.count));
    for (std::size_t step = 0; step < input.grid.count; ++step) {
      present.clear();
      std::ranges::copy_if(group.rows, std::back_inserter(present),
                           [&](std::size_t one) { return !is_absent(input.rows.row(one).values[step]); });
      if (!present.empty()) RETURN_IF_ERROR(pack(present, step, row.cells[step]));
    }
  }
  return piece;
}

Result<Matrix> merge_groups(const SummaryMerge& merge, MergeCells estimate) {
  RowIndex groups;
  std::vector<std::vector<const CellRow*>> members;
  for (const Piece& piece : merge.pieces) {
    for (const CellRow& row : piece.cells) {
      const std::size_t group = groups.find_or_add(group_labels(row.labels, grouping_of(merge.expr)));
      members.resize(groups.size());
      members[group].push_back(&row);
    }
  }
  Matrix result(merge.grid.count);
  EstimateRow estimates(merge.grid.count);
  std::vector<std::string_view> cells;
  for (std::size_t group = 0; group < groups.size(); ++group) {
    estimates.restart();
    for (std::size_t step = 0; step < merge.grid.count; ++step) {
      cells.clear();
      for (const CellRow* row : members[group]) {
        if (!row->cells[step].empty()) cells.emplace_back(row->cells[step]);
      }
      if (cells.empty()) continue;
      ASSIGN_OR_RETURN(const Estimate value, estimate(cells));
      estimates.set(step, value);
    }
    estimates.give(groups.labels(group), result);
  }
  return result;
}

}  // namespace sketchcar
