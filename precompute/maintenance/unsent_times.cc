#include "precompute/maintenance/unsent_times.h"

#include <algorithm>

#include "precompute/index/selection.h"

namespace sketchcar {
namespace {

/// The series of one metric that are in Prometheus's head.
struct Attendance {
  TimeRange queue_starts;
  std::size_t series = 0;
  bool all_go_on = true;  ///< Each has a sample after those starts.
};

Attendance attendance_of(Catalog& catalog, const Metric& metric, Millis head_min_time) {
  std::unique_lock lock(catalog.mutex);
  Attendance attendance{metric.arrivals.queue_starts};
  std::vector<Part> parts = metric.parts_in({head_min_time, kEndOfTime});
  lock.unlock();
  const Selection selection(metric.name, std::move(parts), without_components({}), {}, Reading::kLabels);
  for (std::size_t series = 0; series < selection.size(); ++series) {
    const auto has_sample_since = [&](Millis time) {
      return std::ranges::any_of(selection.members(series), [&](Selection::Member member) {
        const Part& part = selection.parts()[member.part];
        const TimeRange range = part.span().clipped({std::max(time, head_min_time), kEndOfTime});
        return !range.empty() && part.layer->has_sample(member.series, range);
      });
    };
    if (!has_sample_since(head_min_time)) continue;
    ++attendance.series;
    attendance.all_go_on = attendance.all_go_on && has_sample_since(attendance.queue_starts.last + 1);
  }
  return attendance;
}

}  // namespace

void reopen_unsent_times(Catalog& catalog, Metric& metric, Millis now) {
  const TimeRange starts = metric.arrivals.queue_starts;
  if (starts.empty()) return;
  const Millis length = catalog.completeness.unsent_length(metric.name, metric.arrivals, now);
  if (catalog.complete_until(now) < starts.last + length) return;
  catalog.lose(metric, {starts.first - length, starts.last});
  metric.arrivals.queue_starts = {};
}

void call_roll(Catalog& catalog, std::span<const std::shared_ptr<Metric>> metrics, Millis now) {
  constexpr Millis kPause = 5 * kSecond;
  const Completeness& completeness = catalog.completeness;
  const auto is_held_back = [&](const std::shared_ptr<Metric>& metric) {
    const MetricArrivals& arrivals = metric->arrivals;
    return !arrivals.queue_starts.empty() && arrivals.newest > arrivals.queue_starts.last &&
           !completeness.lacks_no_unsent(arrivals, now);
  };
  std::unique_lock lock(catalog.mutex);
  if (now < catalog.roll_called_at + kPause || !completeness.has_same_series_since(now, now) ||
      std::ranges::none_of(metrics, is_held_back))
    return;
  catalog.roll_called_at = now;
  const SteadySeries steady = completeness.steady();
  lock.unlock();
  std::vector<Attendance> attendances;
  std::size_t series = 0;
  for (const auto& metric : metrics)
    series += attendances.emplace_back(attendance_of(catalog, *metric, steady.head_min_time)).series;
  // One that is unknown here may be of any metric. A failed scrape leaves its series there with no sample.
  if (static_cast<double>(series) != steady.head_series) return;

  lock.lock();
  for (std::size_t i = 0; i < metrics.size(); ++i) {
    Metric& metric = *metrics[i];
    const TimeRange starts = metric.arrivals.queue_starts;
    if (!is_held_back(metrics[i]) || !attendances[i].all_go_on || attendances[i].queue_starts != starts)
      continue;
    catalog.lose(metric,
                 {starts.first - completeness.unsent_length(metric.name, metric.arrivals, now), starts.last});
    metric.arrivals.roll_called_at = now;
  }
}

}  // namespace sketchcar
