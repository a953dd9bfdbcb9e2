#include "promql/eval/route.h"

#include <algorithm>

#include "promql/eval/rounding.h"
#include "promql/eval/traits.h"
#include "promql/functions/aggregator.h"
#include "promql/functions/instant_function.h"
#include "promql/functions/native/mixed_windows.h"
#include "promql/functions/operators.h"
#include "promql/functions/statistics.h"
#include "promql/parser/inspect.h"

namespace sketchcar {
namespace {

double share_of(const TimeSet& steps, const Grid& grid) {
  if (grid.count == 0) return 1;
  return static_cast<double>(steps.total_length()) / static_cast<double>(all_steps(grid).total_length());
}

void remove_failures(TimeSet& times, const std::map<const Expr*, TimeSet>& failures, const Expr* expr) {
  if (const auto found = failures.find(expr); found != failures.end()) times.remove(found->second);
}

bool operand_takes_intervals(const Expr& expr, std::size_t index, const Source& source) {
  if (calls(expr, "histogram_quantile")) return index == 1 && source.has_fine_intervals();
  if (const auto* aggregate = expr.as<Aggregate>()) {
    return takes_intervals(aggregate->op) && index == (aggregate->parameter ? 1 : 0);
  }
  if (const auto* binary = expr.as<Binary>()) return takes_intervals(binary->op);
  const auto* call = expr.as<Call>();
  return !call || (index == 0 && find_instant_function(call->function)->tolerance != Tolerance::kExactOnly);
}

/// The steps of a window's route whose windows end in `ends`.
TimeSet steps_ending_in(const TimeSet& ends, const Route& route, const Windows& windows) {
  if (!route.window->is_anchored()) return steps_in(ends.moved(windows.offset, windows.offset), route.grid);
  return ends.contains(windows.ends.span()) ? all_steps(route.grid) : TimeSet();
}

/// The steps of a subquery's route whose windows reach any of `inner_steps`.
TimeSet steps_reaching(const TimeSet& inner_steps, const Route& route, const Windows& windows) {
  const Millis to_last_step = 1 - route.operands.back().grid.step;
  const Millis reach = windows.dialect.reach(windows.length);
  return steps_ending_in(inner_steps.moved(0, to_last_step + reach), route, windows);
}

void plan_read(const Router& router, Route& route) {
  const WindowCall& window = *route.window;
  std::vector<double> parameter;
  Claim claim(router.allowance);
  if (window.parameter != nullptr) {
    if (!claim.resize(bytes_of(1, route.grid.count)).ok()) return;
    const auto* literal = window.parameter->as<NumberLiteral>();
    parameter.assign(route.grid.count, literal ? literal->value : kNotANumber);
  }
  const Windows windows = window.windows(route.grid, parameter, router.dialect);
  TimeSet ends = router.source.readable({*window.selector, *window.function, windows});
  remove_failures(ends, router.failures.failed_reads, route.expr);
  route.reads_series = true;
  route.local = steps_ending_in(ends, route, windows);
  route.partly_local = route.local;
  route.local_share = share_of(route.local, route.grid);
}

void plan_subquery(const Router& router, Route& route) {
  const WindowCall& window = *route.window;
  const Windows windows = window.windows(route.grid, {}, router.dialect);
  const bool needs_exact = window.function->interval_rule == IntervalRule::kNeedsExact;
  const Route& inner = route.operands.emplace_back(
      router.plan(*window.subquery->inner, window.inner_grid(windows),
                  needs_exact ? Precision::kExact : route.input_precision, false));
  route.reads_series = inner.reads_series;
  route.local = all_steps(route.grid)
                    .without(steps_reaching(all_steps(inner.grid).without(inner.local), route, windows));
  route.partly_local = steps_reaching(inner.partly_local, route, windows);
  route.fetches_wide = steps_reaching(inner.fetches_wide, route, windows);
  route.local_share = inner.local_share;
}

void plan_window(const Router& router, Route& route) {
  const Expr* const parameter = route.window->parameter;
  if (parameter != nullptr)
    route.operands.push_back(router.plan(*parameter, route.grid, Precision::kExact, false));
  if (route.window->selector != nullptr) {
    plan_read(router, route);
  } else {
    plan_subquery(router, route);
  }
  if (parameter == nullptr) return;
  route.reads_series = route.reads_series || route.operands[0].reads_series;
  route.local = route.local.intersection(route.operands[0].local);
}

void plan_operands(const Router& router, Route& route) {
  const Expr& expr = *route.expr;
  route.local = all_steps(route.grid);
  for (const ExprPtr& child : children(expr)) {
    const bool may_approximate = operand_takes_intervals(expr, route.operands.size(), router.source);
    const Route& operand = route.operands.emplace_back(
        router.plan(*child, route.grid, may_approximate ? route.input_precision : Precision::kExact,
                    route.shows_order && passes_order_on(expr)));
    route.reads_series = route.reads_series || operand.reads_series;
    route.local = route.local.intersection(operand.local);
    route.partly_local.add(operand.partly_local);
    route.fetches_wide.add(operand.fetches_wide);
    route.local_share = std::max(route.local_share, operand.local_share);
  }
  if (!route.fetches_wide.empty() && is_aggregated(expr)) {
    // Prometheus aggregates its series far faster than it sends them.
    route.partly_local.remove(route.fetches_wide);
    route.fetches_wide = {};
  }
}

bool passes_histograms_on(const Route& route) {
  const Expr& expr = *route.expr;
  if (route.window) return gives_histograms(*route.window->function);
  if (const auto* binary = expr.as<Binary>()) {
    const bool only_filters = binary->op == BinaryOp::kAnd || binary->op == BinaryOp::kUnless;
    return only_filters ? route.operands[0].has_histograms : !binary->returns_bool;
  }
  return expr.as<Negation>() ||
         aggregates_with(expr, AggregateOp::kSum, AggregateOp::kAvg, AggregateOp::kLimitk) ||
         calls(expr, "label_replace", "label_join", "sort_by_label", "sort_by_label_desc");
}

void plan_histograms(const Router& router, Route& route) {
  const Selector* const selector = route.window ? route.window->selector : nullptr;
  route.takes_histograms = selector != nullptr ? router.source.has_histograms(*selector)
                                               : std::ranges::any_of(route.operands, &Route::has_histograms);
  if (!route.takes_histograms) return;
  route.has_histograms = passes_histograms_on(route);
  remove_failures(route.local, router.failures.doubtful_steps, route.expr);
  remove_failures(route.partly_local, router.failures.doubtful_steps, route.expr);
}

void plan_table(const Router& router, Route& route) {
  // A table keeps no order of rows.
  if (route.shows_order && inherits_order(*route.expr)) return;
  if (route.collision_risk == CollisionRisk::kDroppedNames && route.grid.count > 1) return;
  if (route.keeps_order && (router.has_upstream || route.local == all_steps(route.grid))) return;
  TimeSet times = router.source.tabulated(*route.expr, route.grid,
                                          route.has_histograms ? Precision::kExact : route.precision);
  remove_failures(times, router.failures.failed_tables, route.expr);
  route.tabulated = steps_in(times, route.grid);
  route.local.add(route.tabulated);
}

void plan_fetches(const Router& router, Route& route) {
  route.partly_local.add(route.local);
  const bool is_all_or_nothing = router.has_upstream && route.collision_risk != CollisionRisk::kNone;
  if (is_all_or_nothing && route.partly_local != all_steps(route.grid)) {
    route.tabulated = route.local = route.partly_local = {};
  }
  route.local_share = std::max(share_of(route.local, route.grid),
                               std::min(route.local_share, share_of(route.partly_local, route.grid)));
  if (router.has_upstream) route.fetched = all_steps(route.grid).without(route.partly_local);
  route.fetches_wide = route.fetches_wide.intersection(route.partly_local).without(route.local);
  if (!route.fetched.empty() && !is_aggregated(*route.expr)) route.fetches_wide.add(route.fetched);
}

void plan_repetition(const Router& router, Route& route) {
  const Route& first =
      route.operands.emplace_back(router.plan(*route.expr, route.grid.slice(0, 1), route.precision, false));
  const auto repeated = [&route](const TimeSet& steps) {
    return steps.empty() ? steps : all_steps(route.grid);
  };
  route.repeats = true;
  route.is_rough = first.is_rough;
  route.has_histograms = first.has_histograms;
  route.reads_series = first.reads_series;
  route.local = repeated(first.local);
  route.partly_local = repeated(first.partly_local);
  route.fetches_wide = repeated(first.fetches_wide);
  route.local_share = first.local_share;
}

}  // namespace

TimeSet steps_in(const TimeSet& times, const Grid& grid) {
  TimeSet steps;
  for (const TimeRange range : times.ranges()) {
    const Grid part = grid.within(range);
    if (part.count > 0) steps.add({part.start, part.end() + grid.step - 1});
  }
  return steps;
}

Route Router::plan(const Expr& expr, const Grid& grid, Precision precision, bool shows_order) const {
  Route route{.expr = &expr,
              .grid = grid,
              .precision = precision,
              .input_precision = failures.need_exact_input.contains(&expr) ? Precision::kExact : precision,
              .shows_order = shows_order};
  if (grid.count == 0 || grid.count > kMostSteps) return route;
  if (grid.count > 1 && !expr.as<NumberLiteral>() && !expr.as<StringLiteral>() &&
      is_step_invariant(expr, dialect)) {
    plan_repetition(*this, route);
    return route;
  }
  route.window = WindowCall::of(expr, dialect);
  route.needs_buckets = needs_buckets;
  Router below = *this;
  below.needs_buckets = !reads_only_totals(expr) &&
                        (needs_buckets || !aggregates_with(expr, AggregateOp::kSum, AggregateOp::kAvg));
  below.keeps_order = keeps_order || counts_equal_values(expr) || failures.need_order.contains(&expr);
  if (route.window) {
    plan_window(below, route);
  } else {
    plan_operands(below, route);
  }
  plan_histograms(*this, route);
  const bool has_rough_operand = std::ranges::any_of(route.operands, &Route::is_rough);
  route.is_rough =
      (route.window && route.window->function->is_rough) || (has_rough_operand && !drops_last_digits(expr));
  route.keeps_order = keeps_order && route.is_rough;
  route.minds_thresholds = has_rough_operand && !below.keeps_order && has_thresholds(expr);
  route.collision_risk = collision_risk(expr, dialect);
  for (const Route& operand : route.operands) {
    route.collision_risk = std::max(route.collision_risk, operand.collision_risk);
  }
  if (route.reads_series) {
    plan_table(*this, route);
    plan_fetches(*this, route);
  }
  return route;
}

}  // namespace sketchcar
