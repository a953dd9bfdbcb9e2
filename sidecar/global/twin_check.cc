#include "sidecar/global/twin_check.h"

#include <re2/re2.h>

#include <algorithm>

#include "promql/parser/parser.h"
#include "promql/parser/printer.h"
#include "sidecar/support/log.h"
#include "sidecar/upstream/http_upstream.h"

namespace sketchcar {
namespace {

constexpr Millis kTimeout = 30 * kSecond;
constexpr Millis kMostSteps = 10'000;  // Prometheus allows 11,000.

Result<bool> has_twins(HttpClient& client, const std::string& metric, const ExternalLabels& external_labels,
                       TimeRange range) {
  const PrometheusVersion version;
  Selector selector{{Matcher::equal(std::string(kNameLabel), metric)}};
  Grouping grouping{.without = true};
  for (const auto& [name, value] : external_labels) {
    ASSIGN_OR_RETURN(Matcher matcher,
                     Matcher::create(name, MatchType::kRegex, "|" + RE2::QuoteMeta(value), version));
    selector.matchers.push_back(std::move(matcher));
    grouping.labels.push_back(name);
  }
  const ExprPtr copies =
      make_expr(Aggregate{AggregateOp::kCount, grouping, nullptr, make_expr(VectorSelector{selector})});
  ASSIGN_OR_RETURN(const ExprPtr query,
                   parse_query(fmt::format("count({} > 1)", to_promql(*copies)), version));

  const Millis step = std::max(15 * kSecond, range.length() / kMostSteps);
  const Grid grid = Grid::multiples(step, range);
  if (grid.count == 0) return false;
  const HttpRequest no_headers;
  HttpUpstream upstream(client, no_headers, {.timeout = kTimeout, .max_points = grid.count});
  ASSIGN_OR_RETURN(const Matrix twins, upstream.evaluate(*query, grid));
  return twins.rows() > 0;
}

}  // namespace

bool TwinCheck::is_clear(const MetricPlan& metric, const ExternalLabels& external_labels, Millis now) {
  Record& record = records_[metric.name];
  if (record.has_twins) return false;
  const TimeRange wanted{std::max<Millis>(0, now - metric.history), now};
  const bool is_known = record.checked.contains(wanted.first);
  // A scrape is stored a while after its timestamp, so the last minute is looked at again.
  const TimeRange asked{is_known ? record.checked.last - kMinute : wanted.first, now};
  const Result<bool> found = has_twins(*upstream_, metric.name, external_labels, asked);
  if (!found.ok()) {
    log_warning("cannot tell whether {} may go to the hub: {}", metric.name, found.error().message);
    return is_known;
  }
  record = {wanted, *found};
  if (record.has_twins) {
    log_warning(
        "{} is not sent to the hub: two of its series differ only in that one has an external label itself, "
        "so remote write sends them as one; rename that label",
        metric.name);
  }
  return !record.has_twins;
}

}  // namespace sketchcar
