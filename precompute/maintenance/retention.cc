#include "precompute/maintenance/pass.h"

namespace sketchcar {
namespace {

constexpr Millis kRetentionWithoutUpstream = 15 * kDay;
/// What is given up goes in steps of this, so that the manifest does not change all the time.
constexpr Millis kExpiryStep = 5 * kMinute;
/// With no stream, a metric that nobody uses is fetched only once this much is missing.
constexpr Millis kIdlePollInterval = 5 * kMinute;

/// Grafana moves the start of a range back to a multiple of its step, and windows reach back from there.
Millis oldest_wanted(const Catalog& catalog, const Pass& pass, const Metric& metric) {
  const StoreOptions& options = catalog.options;
  if (!options.retention.get() && options.has_upstream) return kStartOfTime;
  const Millis retention = options.retention.get().value_or(kRetentionWithoutUpstream);
  const Millis reach = metric.asking.interest(pass.now) > Interest::kNone ? metric.asking.reach : 0;
  const Millis usual = retention + std::max(kHour, retention / 16) + reach;
  // A sample in the oldest pane counts, even if it lies before the oldest window.
  const Millis planned =
      metric.plan ? metric.plan->history + (metric.layout ? metric.layout->length(0) : 0) : 0;
  return floor_to(pass.watermark - std::max(usual, planned), kExpiryStep);
}

/// Those from which panes and tables have yet to be built.
TimeSet undigested_samples(const Pass& pass, const Metric& metric) {
  TimeSet needed;
  if (metric.plan && metric.plan->panes) {
    needed.add({metric.layout->outer(0, {pass.watermark - metric.plan->history, 0}).first, kEndOfTime});
    needed.remove(metric.pane_times());
  }
  for (const Dependent& dependent : metric.dependents) {
    const Table& table = *dependent.table;
    const auto is_kept = [](const auto& input) { return input->exclusion.is_kept; };
    if (!dependent.reads_samples || !std::ranges::all_of(table.metrics, is_kept)) continue;
    const TimeSet left =
        table.progress.left_of({ceil_to(pass.watermark - table.history, table.plan.step), kEndOfTime});
    needed.add({pass.settled_until - table.lead - dependent.farthest, kEndOfTime});
    needed.add(left.moved(-dependent.farthest, 1 - table.plan.step - dependent.nearest));
  }
  return needed;
}

TimeSet needed_samples(const Catalog& catalog, const Pass& pass, const Metric& metric, Millis oldest) {
  const std::optional<Millis> cap = catalog.options.sample_retention;
  if (!cap || &metric == catalog.others.get()) return TimeSet({oldest, kEndOfTime});
  TimeSet needed = undigested_samples(pass, metric);
  needed.add(
      {std::max(oldest, floor_to(std::min(pass.watermark - *cap, pass.settled_until), kMinute)), kEndOfTime});
  return needed;
}

TimeSet missing_samples(const Catalog& catalog, const Pass& pass, const Metric& metric,
                        const TimeSet& needed) {
  const Millis in_reach = pass.watermark + StreamTracker::kMaxLead + catalog.options.ingest.allowed_lateness;
  TimeRange fetchable{catalog.forgone_until + 1,
                      std::min(catalog.fetchable_until(metric, pass.now), in_reach)};
  if (fetchable.first == kStartOfTime + 1) fetchable.first = kStartOfTime;
  const Interest interest = metric.interest(pass.now);
  if (metric.eviction.lasts(pass.now, interest))
    fetchable.first = std::max(fetchable.first, metric.evicted_until + 1);
  if (!catalog.has_room_for(metric, pass.now))
    fetchable.first = std::max({fetchable.first, metric.evicted_until + 1, pass.watermark - 2 * kHour});
  TimeSet missing = needed.without(metric.held).clipped(fetchable);
  const bool is_streamed = catalog.stream.is_live() && !catalog.is_polled(metric);
  if (missing.empty() || is_streamed || interest >= Interest::kThisHour) return missing;
  const TimeRange newest = missing.ranges().back();
  const bool is_poll =
      newest.last == fetchable.last && metric.held.contains({newest.first - 1, newest.first - 1});
  if (is_poll && newest.length() < kIdlePollInterval) missing.remove(newest);
  return missing;
}

bool is_forgettable(const Catalog& catalog, const Metric& metric) {
  return !metric.name.empty() && !metric.head && metric.samples.empty() && metric.panes.empty() &&
         !metric.plan && metric.dependents.empty() && metric.repairing.empty() && metric.missing.empty() &&
         metric.takes_samples && catalog.others->repairing.empty() &&
         catalog.others->held.without(metric.held).empty();
}

}  // namespace

void retain(Catalog& catalog, const Pass& pass, Metric& metric) {
  const std::lock_guard lock(catalog.mutex);
  const Millis oldest = oldest_wanted(catalog, pass, metric);
  TimeSet needed = needed_samples(catalog, pass, metric, oldest);
  metric.oldest_wanted = std::min(oldest, needed.ranges().front().first);
  if (catalog.options.has_upstream && metric.takes_samples)
    metric.missing = missing_samples(catalog, pass, metric, needed);

  needed.add(metric.repairing);
  const TimeSet unneeded = TimeSet(kAllTime).without(needed);
  for (const TimeRange range : unneeded.ranges()) catalog.release(metric, range);
  if (metric.layout) {
    const Millis from = metric.plan && metric.plan->panes
                            ? floor_to(pass.watermark - metric.plan->history, kExpiryStep)
                            : oldest;
    catalog.hide(metric.panes, {kStartOfTime, metric.layout->outer(0, {from, 0}).first - 1});
  }
  if (is_forgettable(catalog, metric)) catalog.forget(metric);
}

void retain(Catalog& catalog, const Pass& pass, Table& table) {
  Millis keep_from = 0;
  {
    const std::lock_guard lock(catalog.mutex);
    const bool is_void = table.progress.built.empty() && table.bytes > 0;
    // A sweep visits every row, so it waits until a good part of them can go.
    if (!is_void && pass.watermark - table.swept_at < std::clamp(table.history / 8, kExpiryStep, kHour))
      return;
    table.swept_at = pass.watermark;
    keep_from = is_void ? kEndOfTime : floor_to(pass.watermark - table.history, table.plan.step);
    if (!is_void) table.progress.lose({kStartOfTime, keep_from - 1});
  }
  const std::lock_guard lock(table.cells_mutex);
  table.cells->drop_before(keep_from);
  table.bytes = table.cells->memory_bytes();
}

}  // namespace sketchcar
