#include <algorithm>

#include "config/workload/variable_filter.h"
#include "optimizer/costs/sizes.h"
#include "optimizer/passes/passes.h"
#include "precompute/tables/table_view.h"

namespace sketchcar {
namespace {

constexpr double kMostRows = 1000;
constexpr double kMostMemoryShare = 0.02;
/// A table that was lifted stays so until it is this many times too large.
constexpr double kSlack = 2;

bool is_label_filter(const Matcher& matcher) { return matcher.name() != kNameLabel; }

/// `expr` without the filters that `is_lifted` picks, and grouped also by their labels; or null.
ExprPtr lifted(const Expr& expr, bool (*is_lifted)(const Matcher&)) {
  const auto* aggregate = expr.as<Aggregate>();
  const Selector* selector = aggregate != nullptr ? filterable_selector(*aggregate->inner) : nullptr;
  if (selector == nullptr) return nullptr;
  Selector unfiltered = *selector;
  std::erase_if(unfiltered.matchers, is_lifted);
  if (unfiltered.matchers.size() == selector->matchers.size()) return nullptr;
  Aggregate wider = *aggregate;
  wider.inner = with_selector(*aggregate->inner, std::move(unfiltered));
  std::vector<std::string> labels;
  for (const Matcher& matcher : selector->matchers) {
    if (is_lifted(matcher)) labels.push_back(matcher.name());
  }
  return keeping_apart(make_expr(std::move(wider)), labels);
}

}  // namespace

ExprPtr over_all_values(const Expr& expr) {
  ExprPtr wider = lifted(expr, is_variable_filter);
  return wider != nullptr && view_of({.expr = wider}, expr) ? wider : nullptr;
}

void lift_filters(const Workload& workload, DraftTable& table) {
  if (table.plan.sketch.family != Family::kExact) return;
  DraftTable wider = table;
  wider.plan.expr = lifted(*table.plan.expr, is_label_filter);
  if (wider.plan.expr == nullptr || !view_of(wider.plan, *table.plan.expr)) return;

  const bool was_lifted = !workload.previous_tables_for(*wider.plan.expr, table.plan.step).empty();
  if (!was_lifted && !workload.can_rebuild() &&
      !workload.previous_tables_for(*table.plan.expr, table.plan.step).empty())
    return;
  const std::optional<double> groups = workload.profiles.size(wider.plan.expr).groups;
  if (!groups && !was_lifted) return;
  wider.rows = {std::max(1.0, groups.value_or(table.rows.count)), groups.has_value()};
  const double slack = was_lifted ? kSlack : 1;
  const double most_bytes =
      kMostMemoryShare * static_cast<double>(workload.settings.storage.memory_limit_bytes);
  if (wider.rows.count * wider.width > slack * kMostRows ||
      table_bytes(workload.options.units, wider) > slack * most_bytes)
    return;
  wider.note = "lift_filters: grouped by the filters' labels, to serve their other values";
  table = std::move(wider);
}

}  // namespace sketchcar
