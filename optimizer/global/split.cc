#include "optimizer/global/split.h"

#include "optimizer/global/locality.h"
#include "precompute/global/summaries/summary.h"
#include "precompute/leaves.h"
#include "precompute/tables/table_view.h"
#include "promql/eval/traits.h"
#include "promql/parser/inspect.h"

namespace sketchcar {
namespace {

ExprPtr with_op(Aggregate aggregate, AggregateOp op) {
  aggregate.op = op;
  return make_expr(std::move(aggregate));
}

/// Where only the presence of rows counts, a count's values need not be sent.
ExprPtr for_presence(const ExprPtr& expr) {
  if (aggregates_with(*expr, AggregateOp::kCount))
    return with_op(*expr->as<Aggregate>(), AggregateOp::kGroup);
  const auto* binary = expr->as<Binary>();
  if (binary == nullptr || !is_set_operator(binary->op)) return expr;
  return with_children(*expr, {for_presence(binary->left), for_presence(binary->right)});
}

ExprPtr simplified(const ExprPtr& expr) {
  std::vector<ExprPtr> operands = children(*expr);
  for (ExprPtr& operand : operands) operand = simplified(operand);
  if (aggregates_with(*expr, AggregateOp::kCount, AggregateOp::kGroup))
    operands.back() = for_presence(operands.back());
  return operands.empty() ? expr : with_children(*expr, std::move(operands));
}

class Splitter {
 public:
  explicit Splitter(const SplitTerms& terms)
      : terms_(terms), locality_(terms.sites, terms.may_use_witnesses) {}

  Split split(const ExprPtr& expr) && {
    const AccuracyTarget& target = terms_.options.target;
    split_.expr = visit(simplified(expr), {{std::min(target.relative, 1.0), target.rank, target.delta}});
    return std::move(split_);
  }

 private:
  /// The terms on which one node is wanted.
  struct Demand {
    ErrorRoom room;
    Millis step = 0;
    Millis history = 0;
    bool is_fallback = false;
  };

  ExprPtr visit(const ExprPtr& expr, const Demand& demand) {
    if (!reads_series(*expr) || expr->as<RangeSelector>()) return expr;
    if (calls(*expr, "absent", "absent_over_time") && selector_of(*expr->as<Call>()->arguments[0]) != nullptr)
      return absence(expr, demand);
    if (expr->as<Aggregate>()) {
      if (ExprPtr merged = merged_aggregation(expr, demand)) return merged;
    } else if (expr->type == ValueType::kVector && !is_aggregated(*expr)) {
      if (auto witnesses = locality_.of(expr)) return rows_of(expr, demand, *std::move(witnesses), false);
    }
    if (ExprPtr summed_up = summarised(expr, demand)) return summed_up;
    return at_hub(expr, demand);
  }

  ExprPtr at_hub(const ExprPtr& expr, Demand demand) {
    demand.room = room_below(*expr, demand.room);
    if (const auto* subquery = expr->as<Subquery>()) {
      demand.step = step_of(*subquery, terms_.dialect);
      demand.history += subquery->range + std::max<Millis>(0, subquery->shift.offset);
    }
    std::vector<ExprPtr> operands = children(*expr);
    for (ExprPtr& operand : operands) operand = visit(operand, demand);
    return with_children(*expr, std::move(operands));
  }

  ExprPtr rows_of(const ExprPtr& expr, const Demand& demand, std::vector<ExprPtr> witnesses,
                  bool is_partial) {
    // An equality would give absent() a label.
    const Matcher number =
        *Matcher::create("__part__", MatchType::kRegex, std::to_string(split_.parts.size() + 1), {});
    ExprPtr node = make_expr(VectorSelector{{{number}}});
    split_.parts.push_back({node.get(), plan_for(expr, demand), demand.room, is_partial, demand.is_fallback,
                            std::move(witnesses)});
    return node;
  }

  static PartPlan plan_for(const ExprPtr& expr, const Demand& demand) {
    return {
        .expr = expr, .length = demand.step, .max_epsilon = demand.room.relative, .history = demand.history};
  }

  /// The function itself gives the labels.
  ExprPtr absence(const ExprPtr& expr, const Demand& demand) {
    const ExprPtr& selected = expr->as<Call>()->arguments[0];
    split_.label_sources.push_back(selector_of(*selected));
    const ExprPtr present = calls(*expr, "absent") ? selected : make_expr(Call{"last_over_time", {selected}});
    const ExprPtr any = visit(make_expr(Aggregate{AggregateOp::kGroup, {}, nullptr, present}), demand);
    return make_expr(Binary{.op = BinaryOp::kUnless, .left = expr, .right = any, .matching = {.on = true}});
  }

  /// Null unless the sites' own results of the aggregation give it.
  ExprPtr merged_aggregation(const ExprPtr& expr, Demand demand) {
    const Aggregate& aggregate = *expr->as<Aggregate>();
    const std::optional<std::vector<ExprPtr>> witnesses = locality_.of(aggregate.inner);
    if (!witnesses || (aggregate.parameter && reads_series(*aggregate.parameter))) return nullptr;
    if (!terms_.may_sum_at_sites && aggregates_with(*expr, AggregateOp::kSum, AggregateOp::kAvg))
      return nullptr;
    const auto merged = [&](const ExprPtr& partial, AggregateOp op, const Grouping& grouping) {
      return make_expr(Aggregate{op, grouping, nullptr, rows_of(partial, demand, *witnesses, true)});
    };
    const Grouping& grouping = aggregate.grouping;
    if (is_regroupable(aggregate.op))
      return merged(expr, aggregate.op == AggregateOp::kCount ? AggregateOp::kSum : aggregate.op, grouping);
    if (is_ranking(*expr) || aggregate.op == AggregateOp::kLimitk) {
      demand.room = {};
      return with_children(*expr, {aggregate.parameter, rows_of(expr, demand, *witnesses, false)});
    }
    if (aggregate.op == AggregateOp::kAvg && !keeps(grouping, std::string(kNameLabel))) {
      const ExprPtr sum = merged(with_op(aggregate, AggregateOp::kSum), AggregateOp::kSum, grouping);
      demand.room = {};
      return make_expr(Binary{BinaryOp::kDivide, sum,
                              merged(with_op(aggregate, AggregateOp::kCount), AggregateOp::kSum, grouping)});
    }
    const auto* label =
        aggregate.op == AggregateOp::kCountValues ? aggregate.parameter->as<StringLiteral>() : nullptr;
    if (label == nullptr || locality_.is_site_label(label->value) || label->value == kNameLabel)
      return nullptr;
    if (grouping.without && !keeps(grouping, label->value)) return nullptr;
    return merged(expr, AggregateOp::kSum, keeping_apart(expr, {label->value})->as<Aggregate>()->grouping);
  }

  /// The hub's own way to compute `expr`, if the sites can also send a summary of it.
  ExprPtr summarised(const ExprPtr& expr, Demand demand) {
    const std::optional<SketchParams> sketch = choose_summary(expr, demand.room, terms_.options.family,
                                                              std::max<std::size_t>(terms_.sites.size(), 1));
    if (!sketch || !terms_.may_sum_at_sites) return nullptr;
    SplitPart part{nullptr, plan_for(expr, demand), demand.room, true, demand.is_fallback};
    part.plan.sketch = *sketch;
    const Summary* const summary = summary_of(part.plan);
    if (summary == nullptr) return nullptr;
    const bool takes_series =
        aggregates_with(*expr, AggregateOp::kQuantile, AggregateOp::kStddev, AggregateOp::kStdvar);
    for (const ExprPtr& input : summary->inputs(*expr)) {
      const auto* partial = takes_series ? nullptr : input->as<Aggregate>();
      if (partial != nullptr && !is_regroupable(partial->op)) return nullptr;
      const auto witnesses = locality_.of(partial != nullptr ? partial->inner : input);
      if (!witnesses) return nullptr;
      part.witnesses.insert(part.witnesses.end(), witnesses->begin(), witnesses->end());
    }
    if (aggregates_with(*expr, AggregateOp::kQuantile))  // One sketch serves them all.
      part.plan.expr = with_children(
          *expr, {make_expr(NumberLiteral{0.5}, ValueType::kScalar), expr->as<Aggregate>()->inner});
    const std::size_t place = split_.parts.size();
    split_.parts.push_back(std::move(part));
    demand.is_fallback = true;
    ExprPtr node = at_hub(expr, demand);
    split_.parts[place].node = node.get();
    return node;
  }

  const SplitTerms& terms_;
  const Locality locality_;
  Split split_;
};

/// The usual scrape intervals divide a minute, so replicas have equal counts whenever they scrape.
ExprPtr count_of(const Leaf& leaf, Millis length, AggregateOp op, bool by_series) {
  const TimeShift shift{leaf.nearest, leaf.anchor_time ? TimeShift::Anchor::kTime : TimeShift::Anchor::kNone,
                        leaf.anchor_time.value_or(0)};
  const ExprPtr samples = over_range("count_over_time", *leaf.selector, ceil_to(length, kMinute), shift);
  return make_expr(Aggregate{op, {.without = by_series}, nullptr, samples});
}

}  // namespace

const SplitPart* Split::part_at(const Expr& node) const {
  const auto found = std::ranges::find(parts, &node, &SplitPart::node);
  return found != parts.end() ? &*found : nullptr;
}

Split split_query(const ExprPtr& expr, const SplitTerms& terms) { return Splitter(terms).split(expr); }

std::vector<ExprPtr> sample_counts_for(const Expr& part, const Dialect& dialect) {
  std::vector<ExprPtr> counts;
  for (const Leaf& leaf : leaves_of(part, kMinute, dialect)) {
    const Millis length = leaf.farthest - leaf.nearest;
    counts.push_back(count_of(leaf, length, AggregateOp::kSum, /*by_series=*/false));
    // An instant selector wants the newest sample, which a replica that has just stopped lacks.
    if (length > kMinute && leaf.function != nullptr && leaf.function->reads_stale_markers)
      counts.push_back(count_of(leaf, kMinute, AggregateOp::kSum, /*by_series=*/false));
  }
  return counts;
}

std::vector<ExprPtr> series_lists_for(const Expr& part, const Dialect& dialect) {
  std::vector<ExprPtr> lists;
  for (const Leaf& leaf : leaves_of(part, kMinute, dialect))
    lists.push_back(count_of(leaf, leaf.farthest - leaf.nearest, AggregateOp::kGroup, /*by_series=*/true));
  return lists;
}

}  // namespace sketchcar
