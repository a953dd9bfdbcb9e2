#include "precompute/state/state.h"

namespace sketchcar {

TimeSet State::covered(const Metric& metric) const {
  return metric.held.clipped({kStartOfTime, stream.answerable_until()});
}

Millis State::complete_until(Millis now) const {
  return std::max(stream.position().horizon, completeness.streamed_until(now));
}

Millis State::complete_until(const Metric& metric, Millis now) const {
  const Millis until = complete_until(now) - completeness.backdating(metric.name, now);
  const TimeRange starts = metric.arrivals.queue_starts;
  if (starts.empty()) return until;
  return std::min(until, starts.first - completeness.unsent_length(metric.name, metric.arrivals, now));
}

void State::invalidate(Metric& metric, TimeRange range) {
  if (range.empty() || range.first > derived_until) return;
  bool has_lost = false;
  for (std::size_t level = 0; level < metric.panes.size(); ++level) {
    has_lost |= metric.panes[level].lose(metric.layout->outer(level, range));
  }
  for (const Dependent& dependent : metric.dependents) {
    const TimeRange points{range.first + dependent.nearest, range.last + dependent.farthest};
    has_lost |= dependent.table->progress.lose(dependent.table->extent_of(points));
  }
  if (has_lost) ++revision;
}

void State::lose(Metric& metric, TimeRange range) {
  invalidate(metric, range);
  metric.repairing.remove(range);
  if (!metric.held.overlaps(range)) return;
  metric.held.remove(range);
  ++revision;
}

void State::apply(const StreamBreak& stream_break) {
  const bool resumes = stream_break.resumes_at < kEndOfTime;
  if (resumes) stream_resumed_at = stream_break.resumes_at;
  const bool loses_backdated = options.has_upstream && stream_break.lost_from < kEndOfTime;
  const Millis now = options.clock();
  for (Metric* metric : catalog->metrics) {
    Millis lost_from = stream_break.lost_from;
    if (loses_backdated) {
      if (const Millis complete = complete_until(now); complete > kStartOfTime)
        lost_from = std::min(lost_from, complete + 1);
      lost_from -= completeness.backdating(metric->name, now);
    }
    lose(*metric, {lost_from, kEndOfTime});
    if (resumes && metric->takes_samples) metric->held.add({stream_break.resumes_at, kEndOfTime});
    ++metric->gains;
  }
  ++revision;
}

void State::admit(Metric& metric) {
  metric.takes_samples = true;
  if (queue_started_at > options.clock() - Completeness::kLongestBackdating)
    metric.arrivals.queue_starts.extend_to(queue_started_at);
  if (stream.is_live()) {
    metric.held.add({std::max(stream.position().highest + 1, stream_resumed_at), kEndOfTime});
  }
  ++metric.gains;
  ++revision;
}

void State::exclude(Metric& metric) {
  if (!metric.takes_samples.exchange(false)) return;
  lose(metric, kAllTime);
  metric.missing = {};
  ++metric.drops;
  ++revision;
}

void State::shed(Metric& metric) {
  constexpr Millis kFirstPause = 5 * kMinute;
  constexpr int kMaxDoublings = 6;
  if (!metric.takes_samples) return;
  const int doublings = std::min(metric.exclusion.times_shed++, kMaxDoublings);
  metric.exclusion.shed_until = options.clock() + (kFirstPause << doublings);
  exclude(metric);
}

}  // namespace sketchcar
