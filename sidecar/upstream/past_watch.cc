#include "sidecar/upstream/past_watch.h"

#include <algorithm>
#include <cmath>

#include "promql/model/time_text.h"
#include "sidecar/support/log.h"

namespace sketchcar {
namespace {

/// How far back the samples that came out of order between the two readings may lie.
Millis longest_age(const OwnMetrics& last, const OwnMetrics& metrics) {
  const auto growth = [&](const std::pair<const double, double>& bucket) {
    const auto earlier = last.out_of_order_ages.find(bucket.first);
    return bucket.second - (earlier != last.out_of_order_ages.end() ? earlier->second : 0);
  };
  for (const auto& bucket : metrics.out_of_order_ages) {
    if (growth(bucket) > 0 && growth(bucket) == growth(*metrics.out_of_order_ages.rbegin()))
      return std::llround(std::min(bucket.first * kSecond, static_cast<double>(kEndOfTime)));
  }
  return kEndOfTime;
}

}  // namespace

void PastWatch::observe(const OwnMetrics& metrics, Millis sent_from, TimeRange asking) {
  const Millis now = asking.last;
  engine_.note_past_watched(metrics.shows_storage);
  if (!metrics.shows_storage) return;
  if (metrics.past.oldest_time < kEndOfTime) engine_.store().note_oldest_upstream(metrics.past.oldest_time);
  // These are saved, so that they also show what happened while Sketchcar was not running.
  const UpstreamPast known = engine_.findings().get().past;
  TimeSet changed;
  if (known.seen_at > 0) {
    if (may_have_changed_anywhere(known, metrics, now)) changed.add(kAllTime);
    const auto [first, end] = std::minmax(known.oldest_time, metrics.past.oldest_time);
    changed.add({first, end - 1});
  }
  if (last_ && metrics.out_of_order_samples > last_->out_of_order_samples) {
    // The ages count from Prometheus's newest sample, which may be older than the clock.
    const Millis newest = std::min(now, metrics.newest_time.value_or(now));
    changed.add({newest - kMinute - longest_age(*last_, metrics), sent_from});
  }
  note_series_created(metrics, asking);
  last_ = metrics;

  for (const TimeRange range : changed.ranges()) {
    log_info("upstream's past may have changed; what is held from {} to {} will be fetched again",
             format_rfc3339(std::max<Millis>(range.first, 0)), format_rfc3339(std::min(range.last, now)));
    engine_.fetch_again(range);
  }
  engine_.findings().update([&](Findings& findings) {
    findings.past = metrics.past;
    findings.past.seen_at = floor_to(now, kMinute);
  });
}

void PastWatch::note_series_created(const OwnMetrics& metrics, TimeRange asking) {
  if (!last_ || last_->series_created != metrics.series_created ||
      last_->past.started_at != metrics.past.started_at)
    series_created_at_ = asking.last;
  if (metrics.series_created && metrics.head_min_time && metrics.head_series)
    engine_.store().note_steady(
        {{series_created_at_, asking.first}, *metrics.head_min_time, *metrics.head_series});
}

bool PastWatch::may_have_changed_anywhere(UpstreamPast known, const OwnMetrics& metrics, Millis now) {
  constexpr Millis kShortAbsence = 5 * kMinute;
  constexpr Millis kCompactionTime = 5 * kMinute;
  const UpstreamPast& past = metrics.past;
  if (past.started_at != known.started_at) {
    // What it counted before it stopped is gone, and nobody was watching.
    if (!last_ && past.started_at > known.seen_at + kShortAbsence) return true;
    known.compactions = known.overlapping_compactions = known.deletions = 0;
  }

  // A compaction is counted before its block is loaded. Any other new block has been imported.
  if (now > compacted_at_ + kCompactionTime) blocks_expected_ = 0;
  if (past.compactions > known.compactions) {
    blocks_expected_ += past.compactions - known.compactions;
    compacted_at_ = now;
  }
  const double new_blocks = std::max(past.blocks - known.blocks, 0.0);
  const bool has_import = new_blocks > blocks_expected_;
  blocks_expected_ = std::max(blocks_expected_ - new_blocks, 0.0);

  // An import that overlaps a block is merged with it at once. So are the samples that came out of order,
  // each time that the head is cut.
  if (last_ && metrics.head_truncations > last_->head_truncations) head_cut_at_ = now;
  const bool is_merge_expected = metrics.out_of_order_samples > 0 && now <= head_cut_at_ + kCompactionTime;
  const bool has_merge = past.overlapping_compactions > known.overlapping_compactions && !is_merge_expected;
  return has_import || has_merge || past.deletions > known.deletions;
}

}  // namespace sketchcar
