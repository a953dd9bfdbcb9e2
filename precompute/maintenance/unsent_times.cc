#include "precompute/maintenance/unsent_times.h"

#include <algorithm>

#include "precompute/index/selection.h"

namespace sketchcar {
namespace {

TimeRange unsent_times(const Catalog& catalog, const Metric& metric, Millis now) {
  const TimeRange starts = metric.arrivals.queue_starts;
  return {starts.first - catalog.completeness.unsent_length(metric.name, metric.arrivals, now), starts.last};
}

/// How many series have a sample after `time`, or 0 if any has none.
std::size_t count_if_all_go_on(const Selection& selection, Millis time) {
  std::size_t count = 0;
  for (std::size_t series = 0; series < selection.size(); ++series) {
    const auto has_sample_after = [&](Millis after) {
      return std::ranges::any_of(selection.members(series), [&](Selection::Member member) {
        const Part& part = selection.parts()[member.part];
        const TimeRange range = part.span().clipped({after + 1, kEndOfTime});
        return !range.empty() && part.layer->has_sample(member.series, range);
      });
    };
    if (has_sample_after(time)) {
      ++count;
    } else if (has_sample_after(kStartOfTime)) {
      return 0;
    }
  }
  return selection.check().ok() ? count : 0;
}

}  // namespace

void reopen_unsent_times(Catalog& catalog, Metric& metric, Millis now) {
  if (metric.arrivals.queue_starts.empty()) return;
  const TimeRange unsent = unsent_times(catalog, metric, now);
  if (catalog.complete_until(now) < unsent.last + (metric.arrivals.queue_starts.first - unsent.first)) return;
  catalog.lose(metric, unsent);
  metric.arrivals.queue_starts = {};
}

// It takes two calls with a fetch between them, since the fetch may bring a series that the first did not
// know.
void call_roll(Catalog& catalog, Metric& metric, Millis now) {
  constexpr Millis kPause = 5 * kSecond;
  const Completeness& completeness = catalog.completeness;
  std::unique_lock lock(catalog.mutex);
  const MetricArrivals before = metric.arrivals;
  const Millis queue_start = before.queue_starts.last;
  if (before.queue_starts.empty() || before.newest <= queue_start || now < before.roll_call.at + kPause ||
      !completeness.has_same_series_since(now, now) || completeness.lacks_no_unsent(before, now))
    return;
  const TimeRange unsent = unsent_times(catalog, metric, now);
  const TimeRange searched{std::min(completeness.head_start(), unsent.first), kEndOfTime};
  if (!metric.held.contains(searched)) return;
  std::vector<Part> parts = metric.parts_in(searched);
  lock.unlock();
  const std::size_t series =
      count_if_all_go_on(Selection(metric.name, std::move(parts), {}, {}, Reading::kLabels), queue_start);

  lock.lock();
  if (metric.arrivals.queue_starts != before.queue_starts) return;
  const RollCall& last = before.roll_call;
  const bool is_confirmed = series > 0 && series == last.series && last.at > queue_start &&
                            completeness.has_same_series_since(last.at, now);
  metric.arrivals.roll_call = {now, series, is_confirmed};
  if (series > 0 && !is_confirmed) catalog.lose(metric, unsent);
}

}  // namespace sketchcar
