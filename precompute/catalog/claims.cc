// Which times the catalog claims to cover.

#include "precompute/catalog/catalog.h"

namespace sketchcar {

TimeSet Catalog::covered(const Metric& metric) const {
  return metric.held.clipped({kStartOfTime, stream.answerable_until()});
}

Millis Catalog::complete_until(Millis now) const {
  return std::max(stream.position().horizon, completeness.streamed_until(now));
}

Millis Catalog::complete_until(const Metric& metric, Millis now) const {
  const Millis until = complete_until(now) - completeness.backdating(metric.name, now);
  const TimeRange starts = metric.arrivals.queue_starts;
  if (starts.empty() || completeness.lacks_no_unsent(metric.arrivals, now)) return until;
  return std::min(until, starts.first - completeness.unsent_length(metric.name, metric.arrivals, now));
}

Millis Catalog::usable_until(const Metric& metric, Millis now) const {
  if (metric.held.empty()) return kStartOfTime;
  const Millis until =
      std::max(kStartOfTime, std::min(complete_until(metric, now), metric.held.ranges().back().last));
  // Fetching from the start of a recent hole keeps the long windows that cross it from being forwarded.
  constexpr Millis kRecent = 5 * kMinute;
  for (const TimeRange held : metric.held.ranges()) {
    const Millis next = held.last + 1;
    if (next > until) break;
    if (next >= until - Completeness::kLongestBackdating &&
        !metric.held.contains({std::max(next, until - kRecent), until}))
      return held.last;
  }
  return until;
}

Millis Catalog::oldest_expected() const {
  constexpr Millis kUsualRetention = 15 * kDay;
  return std::min(oldest_upstream.value_or(stream.watermark() - kUsualRetention), stream.watermark());
}

void Catalog::invalidate(Metric& metric, TimeRange range) {
  if (range.empty() || range.first > derived_until) return;
  const std::uint64_t before = stored_revision;
  bool has_lost = false;
  if (metric.layout) {
    const TimeRange panes = metric.layout->outer(0, range);
    has_lost = metric.claimed_panes.overlaps(panes);
    metric.claimed_panes.remove(panes);
    hide(metric.panes, panes);
  }
  for (const Dependent& dependent : metric.dependents) {
    Table& table = *dependent.table;
    const TimeRange points =
        table.extent_of({range.first + dependent.nearest, range.last + dependent.farthest});
    has_lost |= table.progress.lose(points);
    if (!table.saved.overlaps(points)) continue;
    table.saved.remove(points);
    ++stored_revision;
  }
  if (has_lost || stored_revision != before) ++revision;
}

void Catalog::note_change(std::string_view metric, TimeRange range) {
  range.last = std::min(range.last, changes_noted_until);
  if (range.empty() || !options.notes_changes) return;
  TimeRange& noted = changes[std::string(metric)];
  noted.extend_to(range.first);
  noted.extend_to(range.last);
}

void Catalog::lose(Metric& metric, TimeRange range) {
  invalidate(metric, range);
  metric.repairing.remove(range);
  if (!metric.held.overlaps(range)) return;
  if (options.has_upstream) note_change(metric.name, range);  // With none, what was lost cannot be had again.
  metric.held.remove(range);
  ++revision;
  ++stored_revision;
}

void Catalog::release(Metric& metric, TimeRange range) {
  metric.repairing.remove(range);
  metric.held.remove(range);
  hide(metric.samples, range);
}

void Catalog::apply(const StreamBreak& stream_break) {
  const bool resumes = stream_break.resumes_at < kEndOfTime;
  if (resumes) stream_resumed_at = stream_break.resumes_at;
  const bool loses_backdated = options.has_upstream && stream_break.lost_from < kEndOfTime;
  const Millis now = options.clock();
  for (const auto& [name, metric] : metrics) {
    Millis lost_from = stream_break.lost_from;
    if (loses_backdated) {
      if (const Millis complete = complete_until(now); complete > kStartOfTime)
        lost_from = std::min(lost_from, complete + 1);
      lost_from -= completeness.backdating(name, now);
    }
    lose(*metric, {lost_from, kEndOfTime});
    if (resumes && metric->takes_samples) trust_stream_from(*metric, stream_break.resumes_at);
  }
  ++revision;
}

void Catalog::exclude(Metric& metric, ExclusionCause cause, std::string reason) {
  exclusions.add(cause, metric.name, std::move(reason));
  judge(metric);
}

// The others stay covered whatever applies to them, since each new metric starts from that.
void Catalog::judge(Metric& metric) {
  const bool was_kept = metric.exclusion.is_kept;
  metric.exclusion = exclusions.judge(metric.name);
  if (&metric == others.get()) metric.exclusion.is_kept = true;
  if (was_kept && !metric.exclusion.is_kept) {
    lose(metric, kAllTime);
    hide(metric.samples, kAllTime);
    ++discards;
  }
  const bool is_streamed =
      &metric == others.get() ? metric.pause.until == kStartOfTime : metric.exclusion.is_streamed;
  if (is_streamed || !metric.takes_samples.exchange(false)) return;
  const Millis complete = options.has_upstream ? complete_until(metric, options.clock()) : kEndOfTime;
  lose(metric, {std::min(complete, stream.settled_until()) + 1, kEndOfTime});
  metric.missing = {};
  ++revision;
}

void Catalog::resume(Metric& metric) {
  if (&metric == others.get() ? metric.pause.until != kStartOfTime : !metric.exclusion.is_streamed) return;
  metric.takes_samples = true;
  if (queue_started_at > options.clock() - Completeness::kLongestBackdating)
    metric.arrivals.queue_starts.extend_to(queue_started_at);
  if (stream.is_live()) trust_stream_from(metric, std::max(stream.position().highest + 1, stream_resumed_at));
  ++revision;
}

void Catalog::judge_all() {
  std::vector<Metric*> unkept;
  for (const auto& [name, metric] : metrics) {
    if (!metric->exclusion.is_kept) unkept.push_back(metric.get());
  }
  close_heads(unkept);
  for (const auto& [name, metric] : metrics) {
    judge(*metric);
    if (!metric->takes_samples) resume(*metric);
  }
}

}  // namespace sketchcar
