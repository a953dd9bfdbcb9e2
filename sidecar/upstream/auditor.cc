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

  if (const Status status = audit(*regime, stretch); !status.ok()) {
    log_warning("cannot compare counts of samples with upstream: {}", status.error().message);
    return kInterval;
  }
  checked_until_ = stretch.last;
  return stretch.last < due ? kCatchUpPause : kInterval;
}

Status Auditor::audit(const Regime& regime, TimeRange stretch) {
  const Grid grid{.start = stretch.last, .count = 1};
  const HttpRequest no_headers;
  HttpUpstream upstream(upstream_, no_headers, {.timeout = kTimeout, .max_points = 1});
  for (const MetricPlan& metric : regime.plan.metrics) {
    ASSIGN_OR_RETURN(const ExprPtr query, count_query(metric.name, stretch.length(), regime.dialect));
    const Result<Matrix> ours =
        evaluate_exactly(query, grid, regime.dialect, *engine_.store().source(regime.dialect));
    if (!ours.ok()) continue;  // The store does not claim to hold it.
    ASSIGN_OR_RETURN(const Matrix theirs, upstream.evaluate(*query, grid));
    const bool is_equal = count_in(theirs) == count_in(*ours);
    metrics_.count_audit(is_equal);
    if (is_equal) continue;
    log_warning("{} has {} samples here and {} upstream from {} to {}; it will be fetched again", metric.name,
                count_in(*ours), count_in(theirs), format_rfc3339(*checked_until_),
                format_rfc3339(stretch.last));
    // Whatever went wrong may have gone on since.
    engine_.store().rebuild(metric.name, {*checked_until_, kEndOfTime});
  }
  return {};
}

}  // namespace sketchcar
