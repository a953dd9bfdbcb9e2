#include "sidecar/upstream/auditor.h"

#include "promql/eval/evaluator.h"
#include "promql/model/time_text.h"
#include "promql/parser/parser.h"
#include "promql/parser/printer.h"
#include "sidecar/log.h"
#include "sidecar/upstream/http_upstream.h"

namespace sketchcar {
namespace {

constexpr Millis kCatchUpPause = 5 * kSecond;
constexpr Millis kTimeout = 30 * kSecond;

Result<ExprPtr> count_query(const std::string& metric, Millis length, const Dialect& dialect) {
  const Selector selector{{Matcher::equal(std::string(kNameLabel), metric)}};
  return parse_query(fmt::format("sum(count_over_time({}[{}ms]))", to_promql(selector), length),
                     dialect.version);
}

double count_in(const Matrix& sum) {
  return sum.rows() == 0 || is_absent(sum.row(0).values[0]) ? 0 : sum.row(0).values[0];
}

}  // namespace

Millis Auditor::poll() {
  const std::shared_ptr<const Regime> regime = engine_.regime();
  const std::optional<Millis> stream_time = engine_.store().status().stream_time;
  if (!regime || !stream_time) return kInterval;
  // Whole seconds, because versions before 3.5 misround some ranges that have milliseconds.
  const Millis due = floor_to(*stream_time - settings_.allowed_lateness, kSecond);
  if (!checked_until_) checked_until_ = due - kInterval;
  const TimeRange stretch{*checked_until_ + 1, std::min(due, *checked_until_ + kMaxStretch)};
  if (stretch.empty()) return kInterval;

  const Result<std::optional<std::string>> metric = find_shortfall(*regime, stretch);
  if (!metric.ok()) {
    log_warning("cannot compare counts of samples with upstream: {}", metric.error().message);
    return kInterval;
  }
  metrics_.count_audit(metric->has_value());
  if (*metric) {
    log_warning("remote write skipped samples of {}; all since {} will be fetched again", **metric,
                format_rfc3339(*checked_until_));
    engine_.store().distrust_stream_since(*checked_until_);
  }
  checked_until_ = stretch.last;
  return stretch.last < due ? kCatchUpPause : kInterval;
}

Result<std::optional<std::string>> Auditor::find_shortfall(const Regime& regime, TimeRange stretch) const {
  const Grid grid{.start = stretch.last, .count = 1};
  const HttpRequest no_headers;
  HttpUpstream upstream(upstream_, no_headers, {.timeout = kTimeout, .max_points = 1});
  for (const MetricPlan& metric : regime.plan.metrics) {
    ASSIGN_OR_RETURN(const ExprPtr query, count_query(metric.name, stretch.length(), regime.dialect));
    const Result<Matrix> ours =
        evaluate_exactly(query, grid, regime.dialect, *engine_.store().source(regime.dialect));
    if (!ours.ok()) continue;  // The store does not claim to hold it.
    ASSIGN_OR_RETURN(const Matrix theirs, upstream.evaluate(*query, grid));
    if (count_in(theirs) > count_in(*ours)) return std::optional(metric.name);
  }
  return std::optional<std::string>();
}

}  // namespace sketchcar
