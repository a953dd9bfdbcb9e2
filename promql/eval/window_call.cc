#include "promql/eval/window_call.h"

namespace sketchcar {
namespace {

WindowCall looking_back(const VectorSelector& instant, const WindowFunction& function,
                        const Dialect& dialect) {
  return {.function = &function,
          .selector = &instant.selector,
          .length = dialect.lookback,
          .shift = instant.shift};
}

void take_argument(const Expr& argument, WindowCall& window) {
  if (const auto* range = argument.as<RangeSelector>()) {
    window.selector = &range->selector;
    window.length = range->range;
    window.shift = range->shift;
  } else if (const auto* subquery = argument.as<Subquery>()) {
    window.subquery = subquery;
    window.length = subquery->range;
    window.shift = subquery->shift;
  } else {
    (window.parameter == nullptr ? window.parameter : window.second_parameter) = &argument;
  }
}

}  // namespace

std::optional<WindowCall> WindowCall::of(const Expr& expr, const Dialect& dialect) {
  if (const auto* instant = expr.as<VectorSelector>())
    return looking_back(*instant, instant_value(), dialect);
  const auto* call = expr.as<Call>();
  if (call == nullptr) return std::nullopt;
  if (call->function == "timestamp") {
    const auto* instant = call->arguments[0]->as<VectorSelector>();
    return instant ? std::optional(looking_back(*instant, instant_timestamp(), dialect)) : std::nullopt;
  }
  WindowCall window{.is_absence = call->function == "absent_over_time"};
  window.function =
      find_window_function(window.is_absence ? "present_over_time" : std::string_view(call->function));
  if (window.function == nullptr) return std::nullopt;
  for (const ExprPtr& argument : call->arguments) take_argument(*argument, window);
  // Any other factors of a smoothing are an error, or may be one at some step.
  const auto is_share = [](const Expr* factor) {
    const auto* number = factor->as<NumberLiteral>();
    return number != nullptr && number->value > 0 && number->value < 1;
  };
  if (window.second_parameter != nullptr &&
      !(is_share(window.parameter) && is_share(window.second_parameter)))
    return std::nullopt;
  return window;
}

bool WindowCall::may_collide() const {
  if (function->keeps_metric_name || is_absence) return false;
  if (selector == nullptr) return true;
  return std::none_of(selector->matchers.begin(), selector->matchers.end(), [](const Matcher& matcher) {
    return matcher.name() == kNameLabel && matcher.type() == MatchType::kEqual;
  });
}

Windows WindowCall::windows(const Grid& grid, std::span<const double> parameter_values,
                            const Dialect& dialect) const {
  const Grid ends = (is_anchored() ? Grid{shift.anchor_time, grid.step, 1} : grid).shifted(-shift.offset);
  return {.ends = ends,
          .length = length,
          .offset = grid.start - ends.start,
          .parameter = parameter_values.first(std::min(parameter_values.size(), ends.count)),
          .dialect = dialect,
          .second_parameter = second_parameter != nullptr ? second_parameter->as<NumberLiteral>()->value : 0};
}

Grid WindowCall::inner_grid(const Windows& windows) const {
  return Grid::multiples(subquery->step > 0 ? subquery->step : windows.dialect.default_subquery_step,
                         windows.span());
}

}  // namespace sketchcar
