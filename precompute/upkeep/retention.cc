#include "precompute/upkeep/retention.h"

namespace sketchcar {
namespace {

/// A series that has been silent this long is unlikely to fill its uncompressed head.
constexpr Millis kQuietTime = 15 * kMinute;

/// A sweep visits every series, so it waits until about this much can go.
Millis sweep_interval(Millis retention) { return std::clamp(retention / 8, 5 * kMinute, kHour); }

/// The recent samples, and those from which panes and tables have yet to be built. Requires State::mutex.
TimeSet needed_samples(const Pass& pass, const Metric& metric) {
  TimeSet needed({std::min(pass.watermark - metric.plan.sample_retention, pass.settled_until), kEndOfTime});
  if (metric.layout != nullptr) {
    const Millis first = metric.layout->outer(0, {pass.watermark - metric.plan.history, 0}).first;
    needed.add(metric.panes[0].left_of({first, kEndOfTime}));
  }
  for (const Dependent& dependent : metric.dependents) {
    const Table& table = *dependent.table;
    const auto is_kept = [](const Metric* input) { return input->takes_samples.load(); };
    if (!dependent.reads_samples || !std::ranges::all_of(table.metrics, is_kept)) continue;
    const TimeSet left =
        table.progress.left_of({ceil_to(pass.watermark - table.history, table.plan.step), kEndOfTime});
    needed.add({pass.settled_until - table.lead - dependent.farthest, kEndOfTime});
    needed.add(left.moved(-dependent.farthest, 1 - table.plan.step - dependent.nearest));
  }
  return needed;
}

/// Requires State::upkeep_mutex.
void remove_empty_series(State& state, Metric& metric) {
  const std::lock_guard no_writes(state.keys.mutex);
  metric.series.remove_if([&](Series& series) {
    const std::lock_guard lock(series.lock);
    if (!series.samples.empty() || !series.panes.empty()) return false;
    metric.sample_bytes -= static_cast<std::ptrdiff_t>(series.samples.memory_bytes());
    state.keys.remove(series);
    return true;
  });
}

void sweep(State& state, Metric& metric, const TimeSet& samples, Millis panes_from, Millis quiet_before) {
  bool has_empty = false;
  const Selection selection = metric.series.all();
  for (Series* series : selection.series) {
    const std::lock_guard lock(series->lock);
    const std::size_t sample_bytes = series->samples.memory_bytes();
    const std::size_t pane_bytes = series->panes.memory_bytes();
    series->samples.retain(samples);
    if (series->samples.newest() < quiet_before) series->samples.seal();
    series->panes.retain(panes_from < kEndOfTime ? metric.layout.get() : nullptr, panes_from);
    metric.sample_bytes += static_cast<std::ptrdiff_t>(series->samples.memory_bytes() - sample_bytes);
    metric.pane_bytes += static_cast<std::ptrdiff_t>(series->panes.memory_bytes() - pane_bytes);
    has_empty |= series->samples.empty() && series->panes.empty();
  }
  if (has_empty) remove_empty_series(state, metric);
}

std::size_t bytes_of(const Catalog& catalog) {
  std::size_t total = 0;
  for (const Metric* metric : catalog.metrics) total += metric->memory_bytes();
  for (const auto& table : catalog.tables) total += table->bytes;
  return total;
}

}  // namespace

void retain(State& state, const Pass& pass, Metric& metric) {
  std::unique_lock lock(state.mutex);
  if (!metric.takes_samples) return;
  TimeSet needed = needed_samples(pass, metric);
  const Millis oldest = pass.watermark - metric.plan.history;
  const Millis panes_from = metric.layout != nullptr ? oldest : kEndOfTime;
  // A sample in the oldest pane counts, even if it lies before the oldest window.
  const Millis pane_length =
      metric.layout != nullptr ? metric.layout->length(metric.layout->levels() - 1) : 0;
  metric.oldest_wanted = std::min(oldest - pane_length, needed.ranges().front().first);
  if (state.options.has_upstream) {
    const Millis in_reach = pass.watermark + StreamTracker::kMaxLead + state.options.ingest.allowed_lateness;
    metric.missing =
        needed.without(metric.held)
            .clipped({state.forgone_until + 1, std::min(state.stream.fetchable_until(), in_reach)});
  }

  const Millis interval = sweep_interval(metric.plan.sample_retention);
  needed.add(metric.repairing);
  if (pass.watermark - metric.swept_at < interval && metric.held.without(needed).total_length() < interval) {
    return;
  }
  metric.held = metric.held.intersection(needed);
  for (std::size_t level = 0; level < metric.panes.size(); ++level) {
    metric.panes[level].lose({kStartOfTime, metric.layout->outer(level, {panes_from, 0}).first - 1});
  }
  ++metric.drops;
  metric.swept_at = pass.watermark;
  metric.is_sweeping = true;
  lock.unlock();
  sweep(state, metric, needed, panes_from, pass.watermark - kQuietTime);
  lock.lock();
  metric.is_sweeping = false;
}

void retain(State& state, const Pass& pass, Table& table) {
  Millis keep_from = 0;
  {
    const std::lock_guard lock(state.mutex);
    const bool is_void = table.progress.built.empty() && table.bytes > 0;
    if (!is_void && pass.watermark - table.swept_at < sweep_interval(table.history)) return;
    table.swept_at = pass.watermark;
    keep_from = is_void ? kEndOfTime : floor_to(pass.watermark - table.history, table.plan.step);
    if (!is_void) table.progress.lose({kStartOfTime, keep_from - 1});
  }
  const std::lock_guard lock(table.cells_mutex);
  table.cells->drop_before(keep_from);
  table.bytes = table.cells->memory_bytes();
}

void tend_excluded(State& state, Metric& metric) {
  if (metric.series.size() > 0) sweep(state, metric, TimeSet(), kEndOfTime, kStartOfTime);
  const auto may_return = [&] {
    Exclusion& exclusion = metric.exclusion;
    if (exclusion.shed_until && state.options.clock() >= *exclusion.shed_until) exclusion.shed_until.reset();
    return !exclusion.applies() && metric.series.size() == 0;
  };
  if (const std::lock_guard lock(state.mutex); !may_return()) return;
  const std::lock_guard no_writes(state.keys.mutex);
  const std::lock_guard lock(state.mutex);
  if (may_return()) state.admit(metric);
}

void enforce_memory_limit(State& state, const Catalog& catalog) {
  std::size_t total = bytes_of(catalog);
  if (total > state.options.memory_limit_bytes) {
    for (Metric* metric : catalog.metrics) metric->series.forget_groups();
    total = bytes_of(catalog);
  }
  state.memory_bytes = static_cast<std::ptrdiff_t>(total);
  if (total <= state.options.memory_limit_bytes) return;

  const std::lock_guard lock(state.mutex);
  Metric* victim = nullptr;
  double worst = 0;
  for (Metric* metric : catalog.metrics) {
    std::size_t bytes = metric->memory_bytes();
    for (const Dependent& dependent : metric->dependents) bytes += dependent.table->bytes;
    // What is already on its way out may be enough.
    if (!metric->takes_samples && metric->series.size() > 0) return;
    if (const double burden = static_cast<double>(bytes) / metric->plan.value;
        metric->takes_samples && burden > worst) {
      victim = metric;
      worst = burden;
    }
  }
  if (victim != nullptr) state.shed(*victim);
}

}  // namespace sketchcar
