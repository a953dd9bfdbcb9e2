#include "precompute/catalog/status.h"

namespace sketchcar {
namespace {

constexpr std::size_t kBytesPerPart = 400;

/// Backfill goes back to the start of time, but what lies before upstream's samples takes none to fetch.
TimeSet worth_telling(const Catalog& catalog, const TimeSet& missing) {
  if (missing.empty()) return missing;
  return missing.clipped({std::min(catalog.oldest_expected(), missing.ranges().back().last), kEndOfTime});
}

std::size_t bytes_in(const std::vector<Part>& parts) {
  std::size_t bytes = 0;
  for (const Part& part : parts) bytes += part.layer->size.bytes;
  return bytes;
}

}  // namespace

double density_of(const Metric& metric) {
  if (metric.fetching.peak_density > 0) return metric.fetching.peak_density;
  const Millis interval = metric.interval();
  return interval > 0 ? static_cast<double>(metric.series_count()) / static_cast<double>(interval) : 0;
}

StoreStatus status_of(const Catalog& catalog) {
  const std::lock_guard lock(catalog.mutex);
  const StreamTracker& stream = catalog.stream;
  StoreStatus status{.index_bytes = catalog.metric_bytes + catalog.working_bytes,
                     .head_bytes = catalog.head_bytes,
                     .tables = catalog.plan->tables.size()};
  if (stream.has_begun()) status.watermark = stream.watermark();
  if (stream.position().front > kStartOfTime) status.stream_time = stream.position().front;
  // While backfill polls in place of a stream, its newest stretch is always on the way.
  const Millis overdue =
      stream.is_live() ? kEndOfTime : stream.watermark() - 2 * StreamTracker::kPollInterval;
  for (const auto& [name, metric] : catalog.metrics) {
    status.series += metric->series_count();
    status.index_bytes += kBytesPerPart * (metric->samples.size() + metric->panes.size());
    if (!metric->missing.overlaps({kStartOfTime, overdue})) continue;
    const Millis length = worth_telling(catalog, metric->missing).total_length();
    status.missing_length += length;
    status.missing_samples += static_cast<double>(length) * metric->fetching.peak_density;
  }
  for (const auto& table : catalog.plan->tables) status.table_bytes += table->bytes;
  status.is_settled = status.missing_length == 0 && catalog.maintained_revision == catalog.revision &&
                      stream.watermark() - catalog.maintained_watermark <= catalog.options.ingest.tail_limit;
  return status;
}

std::vector<MetricStatus> statuses_of_metrics(const Catalog& catalog) {
  const Millis now = catalog.options.clock();
  std::vector<MetricStatus> statuses;
  Millis oldest = kEndOfTime;
  for (const std::shared_ptr<Metric>& metric : catalog.all_metrics()) {
    const std::lock_guard lock(catalog.mutex);
    oldest = std::min(oldest, catalog.stream.watermark());
    if (metric == catalog.others) continue;
    LayerSize all;
    for (const Part& part : metric->parts_in(kAllTime)) all.add({.span = part.span()});
    oldest = std::min(oldest, all.span.first);
    statuses.push_back({.name = metric->name,
                        .series = metric->series_count(),
                        .bytes = bytes_in(metric->samples) + bytes_in(metric->panes) +
                                 (metric->head ? metric->head->size.bytes : 0),
                        .scrape_interval = metric->interval(),
                        .samples = catalog.covered(*metric),
                        .span = all.span,
                        .panes = metric->pane_times(),
                        .missing = worth_telling(catalog, metric->missing),
                        .complete_until = catalog.complete_until(*metric, now),
                        .has_histograms = metric->has_histograms,
                        .is_in_use = metric->interest(now) >= Interest::kThisHour,
                        .excluded_for = metric->exclusion.reason,
                        .exclusion_cause = metric->exclusion.cause});
  }
  for (MetricStatus& status : statuses) {
    if (status.samples.contains({kStartOfTime, kStartOfTime}))
      status.samples.remove({kStartOfTime, oldest - 1});
  }
  return statuses;
}

}  // namespace sketchcar
