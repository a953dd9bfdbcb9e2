#include "sidecar/upstream/count_check.h"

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

/// The first stretch in `unchecked` that is held, as is the instant before it, which Prometheus 2 counts too.
/// Holes are passed over: backfill fills them from Prometheus itself.
TimeRange next_stretch(const TimeSet& held, TimeRange unchecked) {
  const TimeSet candidates = held.clipped(unchecked);
  for (const TimeRange range : candidates.ranges()) {
    // Whole seconds, because versions before 3.5 misround some ranges that have milliseconds.
    const Millis after = ceil_to(range.first, kSecond);
    const Millis until = std::min(floor_to(range.last, kSecond), after + CountCheck::kMaxStretch);
    if (until > after) return {after + 1, until};
  }
  return {};
}

std::string count_query(const std::string& metric, TimeRange stretch, Millis due) {
  const Selector selector{{Matcher::equal(std::string(kNameLabel), metric)}};
  const std::string offset = due > stretch.last ? fmt::format(" offset {}ms", due - stretch.last) : "";
  return fmt::format("sum(count_over_time({}[{}ms]{}))", to_promql(selector), stretch.length(), offset);
}

/// Joins the queries in a balanced tree, which stays within any parser's depth.
std::string union_of(std::span<const std::string> queries) {
  if (queries.size() == 1) return queries.front();
  const std::size_t half = queries.size() / 2;
  return fmt::format("({} or {})", union_of(queries.first(half)), union_of(queries.subspan(half)));
}

double count_in(const Matrix& matrix, const Labels& labels) {
  for (std::size_t row = 0; row < matrix.rows(); ++row) {
    const double count = matrix.row(row).values[0];
    if (matrix.labels(row) == labels && !is_absent(count)) return count;
  }
  return 0;
}

}  // namespace

Millis CountCheck::poll() {
  const Millis interval = settings_.backfill.count_check_interval;
  const std::shared_ptr<const Regime> regime = engine_.regime();
  const std::optional<Millis> stream_time = engine_.store().status().stream_time;
  if (!regime || !stream_time || !engine_.upstream_status().ok()) return interval;
  const Millis due = floor_to(*stream_time - settings_.ingest.allowed_lateness, kSecond);

  const std::vector<Count> counts = count_locally(due, regime->dialect);
  for (std::size_t from = 0; from < counts.size(); from += kMetricsPerQuery) {
    const auto batch = std::span(counts).subspan(from, std::min(kMetricsPerQuery, counts.size() - from));
    if (const Status status = compare(batch, due, regime->dialect); !status.ok()) {
      log_warning("cannot compare counts of samples with upstream: {}", status.error().message);
      return interval;
    }
  }
  const bool is_catching_up = std::ranges::any_of(counts, [&](const Count& count) {
    return count.stretch.last < due && checked_until_[count.metric] == count.stretch.last;
  });
  return is_catching_up ? std::min(kCatchUpPause, interval) : interval;
}

std::vector<CountCheck::Count> CountCheck::count_locally(Millis due, const Dialect& dialect) {
  std::vector<Count> counts;
  std::map<std::string, Millis> still_planned;
  for (const MetricStatus& metric : engine_.store().metric_statuses()) {
    const auto found = checked_until_.find(metric.name);
    Millis& checked = still_planned[metric.name];
    checked = found != checked_until_.end()
                  ? found->second
                  : due - std::max(kMinute, settings_.backfill.count_check_interval);
    const TimeRange stretch = next_stretch(metric.samples, {checked, due});
    if (stretch.empty()) continue;
    std::string query = count_query(metric.name, stretch, due);
    const Result<ExprPtr> expr = parse_query(query, dialect.version);
    if (!expr.ok()) continue;
    const Result<Matrix> ours =
        evaluate_exactly(*expr, {.start = due, .count = 1}, dialect, *engine_.store().source(dialect));
    if (ours.ok()) counts.push_back({metric.name, stretch, std::move(query), count_in(*ours, {})});
  }
  checked_until_ = std::move(still_planned);
  return counts;
}

// One selector for all the metrics will not do: count_over_time drops their names, and their series collide.
Status CountCheck::compare(std::span<const Count> counts, Millis due, const Dialect& dialect) {
  std::vector<std::string> tagged;
  tagged.reserve(counts.size());
  for (const Count& count : counts) {
    tagged.push_back(fmt::format(R"(label_replace({}, "index", "{}", "", ""))", count.query, tagged.size()));
  }
  ASSIGN_OR_RETURN(const ExprPtr query, parse_query(union_of(tagged), dialect.version));
  const HttpRequest no_headers;
  HttpUpstream upstream(upstream_, no_headers, {.timeout = kTimeout, .max_points = counts.size()});
  const Result<Matrix> theirs = upstream.evaluate(*query, {.start = due, .count = 1});
  if (theirs.ok()) {
    for (std::size_t i = 0; i < counts.size(); ++i) {
      conclude(counts[i], count_in(*theirs, {{"index", std::to_string(i)}}));
    }
    return {};
  }
  // If even a constant fails, Prometheus is in trouble. Otherwise some metric is too much for its limits.
  ASSIGN_OR_RETURN(const ExprPtr constant, parse_query("1", dialect.version));
  if (const auto probe = upstream.evaluate(*constant, {.start = due, .count = 1}); !probe.ok())
    return probe.error();
  if (counts.size() == 1) {
    log_warning("cannot count the samples of {} upstream: {}", counts[0].metric, theirs.error().message);
    return {};
  }
  RETURN_IF_ERROR(compare(counts.first(counts.size() / 2), due, dialect));
  return compare(counts.subspan(counts.size() / 2), due, dialect);
}

void CountCheck::conclude(const Count& count, double theirs) {
  checked_until_[count.metric] = count.stretch.last;
  metrics_.count_check(theirs == count.ours);
  if (theirs == count.ours) return;
  const Millis after = count.stretch.first - 1;
  log_warning("{} has {} samples here and {} upstream from {} to {}; it will be fetched again", count.metric,
              count.ours, theirs, format_rfc3339(after), format_rfc3339(count.stretch.last));
  // Whatever went wrong may have gone on since.
  engine_.store().rebuild(count.metric, {after, kEndOfTime});
}

}  // namespace sketchcar
