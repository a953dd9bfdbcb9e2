#include "optimizer/profiling/probes.h"

#include <algorithm>
#include <cmath>

#include "precompute/leaves.h"
#include "promql/parser/inspect.h"
#include "promql/parser/printer.h"

namespace sketchcar {
namespace {

constexpr Millis kAssumedInterval = 15 * kSecond;
constexpr Millis kIntervalWindow = 5 * kMinute;
constexpr Millis kShortestWindow = kMinute;
constexpr Millis kScrapesPerWindow = 4;
constexpr double kMaxGroupsFetched = 10'000;

MetricProfile profile_of(const std::string& metric, const Statistics& known) {
  const auto found = known.metrics.find(metric);
  return found != known.metrics.end() ? found->second : MetricProfile();
}

std::string selecting(const std::string& metric) {
  return to_promql(Selector{{Matcher::equal(std::string(kNameLabel), metric)}});
}

double samples_in(Millis window, const MetricProfile& metric) {
  const Millis samples = 1 + window / metric.scrape_interval.value_or(kAssumedInterval);
  return metric.series.value_or(0) * static_cast<double>(samples);
}

// Filters are ignored, so this errs toward too many. Nothing where a selector names no metrics.
std::optional<double> samples_read(const Expr& expr, const Statistics& known, const Dialect& dialect) {
  double total = 0;
  if (const Selector* selector = selector_of(expr)) {
    const auto names = selector->metric_names();
    if (!names) return std::nullopt;
    const auto* range = expr.as<RangeSelector>();
    for (const std::string& name : *names) {
      total += samples_in(range != nullptr ? range->range : 0, profile_of(name, known));
    }
  }
  for (const ExprPtr& child : children(expr)) {
    const std::optional<double> part = samples_read(*child, known, dialect);
    if (!part) return std::nullopt;
    total += *part;
  }
  const auto* subquery = expr.as<Subquery>();
  const Millis evaluations = subquery != nullptr ? 1 + subquery->range / step_of(*subquery, dialect) : 1;
  return total * static_cast<double>(evaluations);
}

ExprPtr shortened(const ExprPtr& expr, Millis window, const Dialect& dialect) {
  std::vector<ExprPtr> operands = children(*expr);
  for (ExprPtr& operand : operands) operand = shortened(operand, window, dialect);
  Expr::Node node = with_children(*expr, std::move(operands))->node;
  if (auto* range = std::get_if<RangeSelector>(&node)) range->range = std::min(range->range, window);
  if (auto* subquery = std::get_if<Subquery>(&node)) {
    subquery->range = std::min(subquery->range, 2 * step_of(*subquery, dialect));  // A rate needs two points.
  }
  return make_expr(std::move(node), expr->type);
}

std::optional<double> finite(double value) {
  return std::isfinite(value) ? std::optional(value) : std::nullopt;
}

ResultProfile summarize(std::span<const double> values) {
  if (values.empty()) return {};
  double magnitudes = 0;
  double squares = 0;
  for (const double value : values) {
    magnitudes += std::abs(value);
    squares += value * value;
  }
  return {static_cast<double>(values.size()), finite(magnitudes), finite(std::sqrt(squares)),
          *std::min_element(values.begin(), values.end())};
}

}  // namespace

std::set<std::string> metrics_of(const Expr& expr) {
  std::set<std::string> metrics;
  if (const Selector* selector = selector_of(expr)) {
    if (const auto names = selector->metric_names()) metrics.insert(names->begin(), names->end());
  }
  for (const ExprPtr& child : children(expr)) metrics.merge(metrics_of(*child));
  return metrics;
}

std::vector<Probe> series_probes(const std::string& metric) {
  return {{fmt::format("count({})", selecting(metric))}};
}

// Unlike a window, an instant reads one sample of each series however large the metric turns out to be.
std::vector<Probe> past_series_probes(const std::string& metric) {
  std::string promql;
  for (const char* offset : {"5m", "10m", "15m", "30m", "1h", "3h", "8h", "1d"})
    promql += fmt::format("{}count({} offset {})", promql.empty() ? "" : " or ", selecting(metric), offset);
  return {{promql}};
}

// The time between two samples, over the number of scrapes between them. Dividing the window by its samples
// would mislead wherever a series is younger than the window.
std::vector<Probe> interval_probes(const std::string& metric, const Statistics& known) {
  const MetricProfile profile = profile_of(metric, known);
  if (profile.series.value_or(0) == 0) return {};
  return {{fmt::format(
               "quantile(0.5, (timestamp({0}) - timestamp({0} offset {1}ms)) / count_over_time({0}[{1}ms]))",
               selecting(metric), kIntervalWindow),
           samples_in(kIntervalWindow, profile)}};
}

std::vector<Probe> size_probes(const ExprPtr& expr, const Statistics& known, const Dialect& dialect) {
  const std::set<std::string> metrics = metrics_of(*expr);
  Millis window = kShortestWindow;
  for (const std::string& metric : metrics) {
    window =
        std::max(window, kScrapesPerWindow * profile_of(metric, known).scrape_interval.value_or(kMinute));
  }
  const ExprPtr brief = shortened(expr, window, dialect);
  const double samples = samples_read(*brief, known, dialect).value_or(0);
  if (samples == 0) return {};
  std::string promql = fmt::format("count({})", to_promql(*brief));
  // An empty reply may only mean that the metric has paused. Beside its other series, it shows a size of 0.
  if (metrics.size() == 1 && expr->as<VectorSelector>() != nullptr)
    promql += fmt::format(" or 0 * count({})", selecting(*metrics.begin()));
  return {{promql, samples}};
}

std::vector<Probe> value_probes(const ExprPtr& expr, const Statistics& known, const Dialect& dialect) {
  const double samples = samples_read(*expr, known, dialect).value_or(0);
  if (samples == 0) return {};
  const std::string text = to_promql(*expr);
  const auto size = known.sizes.find(text);
  if (size != known.sizes.end() && size->second.groups <= kMaxGroupsFetched) return {{text, samples}};

  // Each of these reads it all again, and they are of no use apart, so each is charged for the four.
  const double cost = 4 * samples;
  return {{fmt::format("count({})", text), cost},
          {fmt::format("sum(abs({}))", text), cost},
          {fmt::format("sqrt(sum(({}) ^ 2))", text), cost},
          {fmt::format("min({})", text), cost}};
}

std::optional<double> single_value(const Probe& probe) {
  return probe.values.size() == 1 ? finite(probe.values[0]) : std::nullopt;
}

ResultProfile read_values(std::span<const Probe> probes) {
  const ResultProfile profile = probes.size() == 1
                                    ? summarize(probes[0].values)
                                    : ResultProfile{single_value(probes[0]), single_value(probes[1]),
                                                    single_value(probes[2]), single_value(probes[3])};
  // Among values that are not all finite, the least one means nothing.
  return profile.l1 ? profile : ResultProfile{.groups = profile.groups};
}

}  // namespace sketchcar
