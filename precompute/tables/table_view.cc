#include "precompute/tables/table_view.h"

#include <algorithm>

#include "precompute/query_shape.h"
#include "promql/functions/window_function.h"
#include "promql/parser/printer.h"

namespace sketchcar {
namespace {

bool keeps(const Grouping& grouping, const std::string& label) {
  if (grouping.without && label == kNameLabel) return false;
  return std::binary_search(grouping.labels.begin(), grouping.labels.end(), label) != grouping.without;
}

/// Whether each group of `coarse` is a union of groups of `fine`.
bool is_coarser(const Grouping& coarse, const Grouping& fine) {
  if (!coarse.without) {
    return std::ranges::all_of(coarse.labels, [&](const std::string& label) { return keeps(fine, label); });
  }
  return fine.without &&
         std::ranges::none_of(fine.labels, [&](const std::string& label) { return keeps(coarse, label); });
}

bool selects_series(AggregateOp op) { return op == AggregateOp::kTopk || op == AggregateOp::kBottomk; }

const Expr& operand_of(const Expr& expr) {
  const auto* aggregate = expr.as<Aggregate>();
  return aggregate != nullptr ? *aggregate->inner : expr;
}

/// The matchers that `query` has beyond those of `table`, or nothing if it lacks one of them.
std::optional<std::vector<Matcher>> extra_filters(const Expr& table, const Expr& query) {
  const Selector* held = filterable_selector(table);
  const Selector* asked = filterable_selector(query);
  if (held == nullptr || asked == nullptr) return std::vector<Matcher>();
  std::vector<Matcher> extra = asked->matchers;
  for (const Matcher& matcher : held->matchers) {
    if (std::ranges::count(asked->matchers, matcher) == 0) return std::nullopt;
    std::erase(extra, matcher);
  }
  return extra;
}

bool has_same_parameter(const Aggregate& a, const Aggregate& b) {
  return a.parameter == nullptr || to_promql(*a.parameter) == to_promql(*b.parameter);
}

}  // namespace

bool TableView::selects(const Labels& labels) const {
  return std::ranges::all_of(filters, [&](const Matcher& matcher) { return matcher.matches(labels); });
}

Labels TableView::output_of(const Labels& labels) const {
  return regrouping ? group_of(labels, *regrouping) : labels;
}

Labels group_of(const Labels& labels, const Grouping& grouping) {
  return grouping.without ? labels.without_name().dropping(grouping.labels) : labels.keeping(grouping.labels);
}

bool is_regroupable(AggregateOp op) {
  return op == AggregateOp::kSum || op == AggregateOp::kCount || op == AggregateOp::kMin ||
         op == AggregateOp::kMax || op == AggregateOp::kGroup;
}

const Selector* filterable_selector(const Expr& expr) {
  const Selector* selector = nullptr;
  if (const auto* vector = expr.as<VectorSelector>()) selector = &vector->selector;
  if (const auto* call = expr.as<Call>();
      call != nullptr && find_window_function(call->function) != nullptr) {
    for (const ExprPtr& argument : call->arguments) {
      if (const auto* range = argument->as<RangeSelector>()) {
        selector = &range->selector;
      } else if (argument->as<NumberLiteral>() == nullptr) {
        return nullptr;
      }
    }
  }
  if (selector == nullptr) return nullptr;
  const auto names = selector->metric_names();
  return names && names->size() == 1 ? selector : nullptr;
}

ExprPtr with_selector(const Expr& expr, Selector selector) {
  if (const auto* vector = expr.as<VectorSelector>()) {
    return make_expr(VectorSelector{std::move(selector), vector->shift});
  }
  std::vector<ExprPtr> arguments = children(expr);
  for (ExprPtr& argument : arguments) {
    if (const auto* range = argument->as<RangeSelector>()) {
      argument = make_expr(RangeSelector{selector, range->range, range->shift}, ValueType::kMatrix);
    }
  }
  return with_children(expr, std::move(arguments));
}

std::string table_key(const Expr& expr) {
  const Expr& operand = operand_of(expr);
  const Selector* selector = filterable_selector(operand);
  return (&operand != &expr ? "aggregation of " : "") +
         (selector != nullptr ? to_promql(*with_selector(operand, without_filters(*selector)))
                              : to_promql(operand));
}

std::optional<TableView> view_of(const TablePlan& table, const Expr& query) {
  std::optional<std::vector<Matcher>> filters = extra_filters(operand_of(*table.expr), operand_of(query));
  if (!filters) return std::nullopt;
  TableView view{.filters = *std::move(filters), .aggregate = query.as<Aggregate>()};
  if (view.aggregate == nullptr) return view;

  const Aggregate& held = *table.expr->as<Aggregate>();
  const Aggregate& asked = *view.aggregate;
  const bool is_sketch = table.sketch.family != Family::kExact;
  if (held.op != asked.op) return std::nullopt;
  if (is_sketch ? asked.parameter->as<NumberLiteral>() == nullptr : !has_same_parameter(held, asked)) {
    return std::nullopt;
  }
  for (const Matcher& filter : view.filters) {
    if (!keeps(held.grouping, filter.name())) return std::nullopt;
  }
  if (held.grouping == asked.grouping) return view;
  if (selects_series(held.op) || !(is_sketch || is_regroupable(held.op))) return std::nullopt;
  if (!is_coarser(asked.grouping, held.grouping)) return std::nullopt;
  view.regrouping = asked.grouping;
  return view;
}

}  // namespace sketchcar
