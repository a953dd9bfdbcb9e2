#include "precompute/tables/table_view.h"

#include <algorithm>
#include <set>

#include "precompute/query_shape.h"
#include "promql/functions/group_index.h"
#include "promql/functions/window_function.h"
#include "promql/parser/printer.h"

namespace sketchcar {
namespace {

/// Whether each group of `coarse` is a union of groups of `fine`.
bool is_coarser(const Grouping& coarse, const Grouping& fine) {
  if (!coarse.without) {
    return std::ranges::all_of(coarse.labels, [&](const std::string& label) { return keeps(fine, label); });
  }
  return fine.without &&
         std::ranges::none_of(fine.labels, [&](const std::string& label) { return keeps(coarse, label); });
}

const Expr& operand_of(const Expr& expr) {
  const auto* aggregate = expr.as<Aggregate>();
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): either is a part of the caller's tree.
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

std::string operand_key(const Expr& expr) {
  const Expr& operand = operand_of(expr);
  const Selector* selector = filterable_selector(operand);
  return (&operand != &expr ? "aggregation of " : "") +
         (selector != nullptr ? to_promql(*with_selector(operand, without_filters(*selector)))
                              : to_promql(operand));
}

bool can_regroup(Family family, AggregateOp op) {
  // Adding up keys would add up their chances of a miss too.
  return family == Family::kExact ? is_regroupable(op) : !counts_by_key(family);
}

/// Requires equal operand keys.
std::optional<TableView> operand_view(const Expr& table, Family family, const Expr& query) {
  std::optional<std::vector<Matcher>> filters = extra_filters(operand_of(table), operand_of(query));
  if (!filters) return std::nullopt;
  TableView view{.filters = *std::move(filters), .aggregate = query.as<Aggregate>()};
  if (view.aggregate == nullptr) return view;

  const Aggregate& held = *table.as<Aggregate>();
  const Aggregate& asked = *view.aggregate;
  // Whatever else a table says of its groups, it says when they exist.
  const bool needs_only_groups =
      asked.op == AggregateOp::kGroup && family == Family::kExact && is_regroupable(held.op);
  if (held.op != asked.op && !needs_only_groups) return std::nullopt;
  if (family == Family::kExact ? !has_same_parameter(held, asked) : !family_can_hold({family}, query)) {
    return std::nullopt;
  }
  for (const Matcher& filter : view.filters) {
    if (!keeps(held.grouping, filter.name())) return std::nullopt;
  }
  if (held.grouping == asked.grouping && held.op == asked.op) return view;
  if (!can_regroup(family, held.op) || !is_coarser(asked.grouping, held.grouping)) return std::nullopt;
  view.regrouping = asked.grouping;
  return view;
}

/// Whether every key that `asked` returns is one that `held` does.
bool is_narrower(const HeavyQuery& asked, const HeavyQuery& held) {
  using Kind = HeavyQuery::Kind;
  if (asked.kind == Kind::kTop || held.kind == Kind::kTop)
    return asked.kind == held.kind && asked.limit <= held.limit;
  if (asked.limit != held.limit) return asked.limit > held.limit;
  return asked.kind == Kind::kAbove || held.kind == Kind::kAtLeast;
}

/// The one group that `filters` leave, if they fix each of its labels.
std::optional<Labels> key_fixed_by(const std::vector<Matcher>& filters, const Grouping& grouping) {
  if (grouping.without) return std::nullopt;
  std::vector<Label> labels;
  for (const std::string& name : grouping.labels) {
    const auto fixing = std::ranges::find_if(filters, [&](const Matcher& filter) {
      return filter.name() == name && filter.type() == MatchType::kEqual;
    });
    if (fixing == filters.end()) return std::nullopt;
    labels.push_back({name, fixing->value()});
  }
  return Labels(labels);
}

std::optional<TableView> heavy_view(const TablePlan& table, const Expr& query) {
  const HeavyQuery held = *as_heavy_query(*table.expr);
  const std::optional<HeavyQuery> asked = as_heavy_query(query);
  std::optional<TableView> view =
      operand_view(*held.totals, table.sketch.family, asked ? *asked->totals : query);
  if (!view) return std::nullopt;
  if (asked) {
    view->heavy = asked;
    return view->filters.empty() && is_narrower(*asked, held) ? view : std::nullopt;
  }
  view->only_key = key_fixed_by(view->filters, view->aggregate->grouping);
  return view->only_key ? view : std::nullopt;
}

}  // namespace

bool TableView::selects(const Labels& labels) const {
  return std::ranges::all_of(filters, [&](const Matcher& matcher) { return matcher.matches(labels); });
}

Labels TableView::output_of(const Labels& labels) const {
  return regrouping ? group_labels(labels, *regrouping) : labels;
}

bool keeps(const Grouping& grouping, const std::string& label) {
  if (grouping.without && label == kNameLabel) return false;
  return std::binary_search(grouping.labels.begin(), grouping.labels.end(), label) != grouping.without;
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

ExprPtr keeping_apart(const ExprPtr& expr, const std::vector<std::string>& labels) {
  if (expr->as<Aggregate>() == nullptr || labels.empty()) return expr;
  Aggregate aggregate = *expr->as<Aggregate>();
  std::set<std::string> listed(aggregate.grouping.labels.begin(), aggregate.grouping.labels.end());
  for (const std::string& label : labels) {
    if (aggregate.grouping.without) {
      listed.erase(label);
    } else {
      listed.insert(label);
    }
  }
  aggregate.grouping.labels.assign(listed.begin(), listed.end());
  return make_expr(std::move(aggregate));
}

std::string table_key(const Expr& expr) {
  const std::optional<HeavyQuery> heavy = as_heavy_query(expr);
  return operand_key(heavy ? *heavy->totals : expr);
}

std::optional<TableView> view_of(const TablePlan& table, const Expr& query) {
  if (table.sketch.heavy_keys > 0 && counts_by_key(table.sketch.family)) return heavy_view(table, query);
  // Such a query shares its key with the totals that it reads, which only a table of heavy keys can use.
  const bool either_is_heavy = as_heavy_query(query) || as_heavy_query(*table.expr);
  if (either_is_heavy && operand_key(query) != operand_key(*table.expr)) return std::nullopt;
  return operand_view(*table.expr, table.sketch.family, query);
}

}  // namespace sketchcar
