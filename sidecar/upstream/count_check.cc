#include "sidecar/upstream/count_check.h"

#include <cmath>
#include <numbers>

#include "promql/eval/evaluator.h"
#include "promql/model/time_text.h"
#include "promql/parser/parser.h"
#include "promql/parser/printer.h"
#include "sidecar/support/log.h"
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

/// The minute of `held` that starts `share` of the way through it.
TimeRange minute_at(const TimeSet& held, double share) {
  auto skipped = static_cast<Millis>(share * static_cast<double>(held.total_length()));
  for (const TimeRange range : held.ranges()) {
    if (skipped < range.length())
      return next_stretch(held, {range.first + skipped, range.first + skipped + kMinute});
    skipped -= range.length();
  }
  return {};
}

std::string count_query(const std::string& metric, TimeRange stretch, Millis due) {
  const std::string offset = due > stretch.last ? fmt::format(" offset {}ms", due - stretch.last) : "";
  return fmt::format("sum(count_over_time({}[{}ms]{}))", to_promql(whole_metric(metric)), stretch.length(),
                     offset);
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

CountCheck::CountCheck(const Settings& settings, HttpClient& upstream, Engine& engine, Metrics& metrics)
    : settings_(settings), upstream_(upstream), engine_(engine), metrics_(metrics) {
  for (const auto& [metric, doubt] : engine.findings().get().doubts) {
    records_[metric].outcomes = CountOutcomes(doubt.reason, doubt.doubts_history);
    published_[metric] = doubt.reason;
  }
}

Millis CountCheck::poll() {
  const Millis interval = settings_.backfill.count_check_interval;
  const std::shared_ptr<const EngineSetup> setup = engine_.setup();
  const std::optional<Millis> watermark = engine_.store().status().watermark;
  if (!setup || !watermark || !engine_.upstream_status().ok()) return interval;

  const Millis due = floor_to(
      std::min(*watermark - settings_.ingest.allowed_lateness, engine_.store().complete_until()), kSecond);
  if (due < 0) return interval;
  const std::vector<Count> counts = count_locally(due, setup->dialect);
  const Status status = compare_all(counts, due, setup->dialect);
  publish_doubts();
  if (!status.ok()) {
    log_warning("cannot compare counts of samples with upstream: {}", status.error().message);
    return interval;
  }
  const bool is_catching_up = std::ranges::any_of(counts, [&](const Count& count) {
    return !count.is_history && count.stretch.last < due && count.stretch.length() == kMaxStretch &&
           records_[count.metric].checked_until == count.stretch.last &&
           due - count.stretch.last >= std::min(interval, kMinute);
  });
  return is_catching_up ? std::min(kCatchUpPause, interval) : interval;
}

std::vector<CountCheck::Count> CountCheck::count_locally(Millis due, const Dialect& dialect) {
  // Steps of the golden ratio spread the older minutes evenly, however many checks there have been.
  history_position_ = std::fmod(history_position_ + std::numbers::phi, 1);
  const Millis first_checked = due - std::max(kMinute, settings_.backfill.count_check_interval);
  std::vector<Count> counts;
  std::map<std::string, Record> still_known;
  for (const MetricStatus& metric : engine_.store().metric_statuses()) {
    Record& record = still_known[metric.name] = records_[metric.name];
    const Millis until = std::min(due, metric.complete_until);
    if (record.checked_until == kStartOfTime) record.checked_until = first_checked - (due - until);
    const bool is_urgent = metric.is_in_use || !record.outcomes.reason().empty();
    if (!is_urgent && until - record.checked_until < kMaxStretch) continue;
    auto newest =
        count_of(metric.name, next_stretch(metric.samples, {record.checked_until, until}), due, dialect);
    if (!newest) continue;
    counts.push_back(*std::move(newest));
    if (record.outcomes.doubts_history() || engine_.is_past_watched()) continue;
    const TimeSet history = metric.samples.clipped({kStartOfTime, record.checked_until});
    if (auto older = count_of(metric.name, minute_at(history, history_position_), due, dialect)) {
      older->is_history = true;
      counts.push_back(*std::move(older));
    }
  }
  // A metric in doubt may come back.
  std::erase_if(records_, [](const auto& entry) { return entry.second.outcomes.reason().empty(); });
  still_known.merge(records_);
  records_ = std::move(still_known);
  return counts;
}

std::optional<CountCheck::Count> CountCheck::count_of(const std::string& metric, TimeRange stretch,
                                                      Millis due, const Dialect& dialect) const {
  if (stretch.empty()) return std::nullopt;
  std::string query = count_query(metric, stretch, due);
  const Result<ExprPtr> expr = parse_query(query, dialect.version);
  if (!expr.ok()) return std::nullopt;
  const Result<Matrix> ours =
      evaluate_exactly(*expr, {.start = due, .count = 1}, dialect, *engine_.store().source(dialect));
  if (!ours.ok()) return std::nullopt;
  return Count{metric, stretch, std::move(query), count_in(*ours, {})};
}

Status CountCheck::compare_all(std::span<const Count> counts, Millis due, const Dialect& dialect) {
  for (std::size_t from = 0; from < counts.size(); from += kCountsPerQuery)
    RETURN_IF_ERROR(
        compare(counts.subspan(from, std::min(kCountsPerQuery, counts.size() - from)), due, dialect));
  return {};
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
    publish_doubts();  // The batches that follow may take minutes.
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
  Record& record = records_[count.metric];
  Store& store = engine_.store();
  const bool agrees = theirs == count.ours;
  const Millis after = count.stretch.first - 1;
  metrics_.count_check(agrees);
  if (!agrees) {
    log_warning("{} has {} samples here and {} upstream from {} to {}; it will be fetched again",
                count.metric, count.ours, theirs, format_rfc3339(after), format_rfc3339(count.stretch.last));
  }
  if (count.is_history) {
    record.outcomes.note_history(agrees);
    if (!agrees) store.rebuild(whole_metric(count.metric), {kStartOfTime, record.checked_until});
    return;
  }

  record.checked_until = count.stretch.last;
  if (agrees) {
    if (after < record.refetched_until) return;
    const bool needs_refetch =
        theirs == 0 ? record.outcomes.note_silence(count.stretch.length()) : record.outcomes.note_agreement();
    if (needs_refetch) store.rebuild(whole_metric(count.metric), kAllTime);
    return;
  }
  count.ours > theirs ? record.outcomes.note_surplus() : record.outcomes.note_shortfall();
  record.refetched_until = store.status().watermark.value_or(count.stretch.last);
  // Whatever went wrong may have gone on since.
  store.rebuild(whole_metric(count.metric), {after, kEndOfTime});
}

void CountCheck::publish_doubts() {
  Exclusions::Reasons reasons;
  std::map<std::string, MetricDoubt> doubts;
  for (const auto& [metric, record] : records_) {
    const std::string reason(record.outcomes.reason());
    if (reason.empty()) continue;
    reasons.emplace(metric, reason);
    doubts[metric] = {reason, record.outcomes.doubts_history()};
  }
  if (reasons != published_)
    engine_.store().exclude(ExclusionCause::kCountsDiffer, Exclusions::listing(published_ = reasons));
  engine_.findings().update([&](Findings& findings) {
    findings.doubts = std::move(doubts);
    findings.backdatings = engine_.store().backdatings();
  });
}

}  // namespace sketchcar
