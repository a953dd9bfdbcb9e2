// Distinct counts under `and`, `or` and `unless`. A cell has a Theta sketch for each operand, each after its
// varint length.

#include "precompute/global/summaries/families.h"
#include "precompute/sketches/packing.h"
#include "precompute/sketches/theta.h"
#include "precompute/tables/table_view.h"
#include "promql/functions/rows.h"
#include "promql/parser/inspect.h"

namespace sketchcar {
namespace {

/// Returns whether all are aggregations by `grouping`, and all operators match on just that.
bool collect(const ExprPtr& expr, const Grouping& grouping, std::vector<ExprPtr>& operands) {
  if (const auto* aggregate = expr->as<Aggregate>()) {
    operands.push_back(expr);
    return is_regroupable(aggregate->op) && aggregate->grouping == grouping;
  }
  const auto* binary = expr->as<Binary>();
  return binary != nullptr && is_set_operator(binary->op) &&
         binary->matching.labels == (binary->matching.on ? grouping.labels : std::vector<std::string>()) &&
         collect(binary->left, grouping, operands) && collect(binary->right, grouping, operands);
}

bool pays(const SummaryInput& input) {
  const auto operands = static_cast<double>(set_operands_of(*input.plan.expr).size());
  return rows_per_group(input) >= 4 * operands * input.plan.sketch.k;
}

Result<Piece> summarise(const SummaryInput& input) {
  const std::size_t operands = set_operands_of(*input.plan.expr).size();
  std::vector<std::pair<std::size_t, std::uint64_t>> keys_by_row;
  for (std::size_t row = 0; row < input.rows.rows(); ++row) {
    const Labels& labels = input.rows.labels(row);
    const std::size_t operand = std::strtoul(std::string(labels.get(kInputLabel)).c_str(), nullptr, 10);
    keys_by_row.emplace_back(std::min(operand, operands - 1), labels.with(kInputLabel, "").hash());
  }
  return pack_groups(input, [&](std::span<const std::size_t> rows, std::size_t /*step*/, std::string& out) {
    std::vector<std::vector<std::uint64_t>> keys(operands);
    for (const std::size_t row : rows) keys[keys_by_row[row].first].push_back(keys_by_row[row].second);
    for (std::vector<std::uint64_t>& some : keys)
      append_text(out, ThetaSketch::of(std::move(some), input.plan.sketch.k, input.plan.sketch.seed).pack());
    return Status();
  });
}

/// Takes the operands of `expr` from the front of `operands`.
ThetaSketch combine(const Expr& expr, std::span<const ThetaSketch>& operands) {
  const auto* binary = expr.as<Binary>();
  if (binary == nullptr) return std::exchange(operands, operands.subspan(1)).front();
  const ThetaSketch left = combine(*binary->left, operands);
  const ThetaSketch right = combine(*binary->right, operands);
  if (binary->op == BinaryOp::kUnless) return left.without(right);
  return binary->op == BinaryOp::kAnd ? left.shared_with(right) : left.united_with(right);
}

Result<Matrix> merge(const SummaryMerge& merge) {
  const std::size_t count = set_operands_of(merge.expr).size();
  Result<Matrix> result =
      merge_groups(merge, [&](std::span<const std::string_view> cells) -> Result<Estimate> {
        std::vector<ThetaSketch> operands(count);
        for (const std::string_view cell : cells) {
          ByteReader in(cell);
          for (ThetaSketch& operand : operands) {
            ASSIGN_OR_RETURN(const ThetaSketch more, ThetaSketch::unpack(read_text(in)));
            operand = operand.united_with(more);
          }
        }
        std::span<const ThetaSketch> rest = operands;
        const auto estimate = combine(*merge.expr.as<Aggregate>()->inner, rest).estimate(merge.sketch.delta);
        if (!estimate) return uncertified("whether a set is empty");
        return estimate->value > 0 ? *estimate : Estimate{absent_value()};
      });
  if (result.ok()) result->doubt.delta = merge.sketch.delta;
  return result;
}

}  // namespace

const Summary kSetCounts{set_operands_of, pays, summarise, merge};

std::vector<ExprPtr> set_operands_of(const Expr& expr) {
  if (!aggregates_with(expr, AggregateOp::kCount) || expr.as<Aggregate>()->grouping.without) return {};
  const ExprPtr& sets = expr.as<Aggregate>()->inner;
  const Expr* first = sets.get();
  while (first->as<Binary>() != nullptr) first = first->as<Binary>()->left.get();
  const auto* aggregate = first->as<Aggregate>();
  std::vector<ExprPtr> operands;
  const bool fits = aggregate != nullptr && first != sets.get() && !aggregate->grouping.without &&
                    !keeps(aggregate->grouping, std::string(kNameLabel)) &&
                    collect(sets, aggregate->grouping, operands);
  return fits ? operands : std::vector<ExprPtr>();
}

}  // namespace sketchcar
