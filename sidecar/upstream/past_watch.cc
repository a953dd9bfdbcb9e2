#include "sidecar/upstream/past_watch.h"

#include <cmath>

#include "promql/model/time_text.h"
#include "sidecar/log.h"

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

void PastWatch::observe(const OwnMetrics& metrics, Millis sent_from, Millis now) {
  if (!metrics.oldest_time) return;
  TimeSet changed = last_ ? changes_since(*last_, metrics, sent_from, now) : TimeSet();
  last_ = metrics;

  // These two are saved, so that they also show what happened while Sketchcar was not running.
  const Findings known = engine_.findings().get();
  if (known.deletions >= 0 && metrics.deletions > 0 && metrics.deletions != known.deletions)
    changed.add(kAllTime);
  const Millis oldest = std::max<Millis>(*metrics.oldest_time, 0);
  if (known.oldest_time >= 0)
    changed.add({std::min(known.oldest_time, oldest), std::max(known.oldest_time, oldest) - 1});

  for (const TimeRange range : changed.ranges()) {
    log_info("upstream's past may have changed; what is held from {} to {} will be fetched again",
             format_rfc3339(std::max<Millis>(range.first, 0)), format_rfc3339(std::min(range.last, now)));
    engine_.fetch_again(range);
  }
  engine_.findings().update([&](Findings& findings) {
    findings.deletions = metrics.deletions;
    findings.oldest_time = oldest;
  });
}

TimeSet PastWatch::changes_since(const OwnMetrics& last, const OwnMetrics& metrics, Millis sent_from,
                                 Millis now) {
  // A compaction is counted a little before or after its block is loaded.
  constexpr Millis kLoadingTime = kMinute;
  if (metrics.compactions > last.compactions) compacted_at_ = now;
  if (metrics.blocks > last.blocks && now > compacted_at_ + kLoadingTime) return TimeSet(kAllTime);
  if (metrics.out_of_order_samples <= last.out_of_order_samples) return {};
  // The ages count from Prometheus's newest sample, which may be older than the clock.
  const Millis newest = std::min(now, metrics.newest_time.value_or(now));
  return TimeSet({newest - kMinute - longest_age(last, metrics), sent_from});
}

}  // namespace sketchcar
