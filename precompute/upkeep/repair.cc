#include "precompute/upkeep/repair.h"

#include <shared_mutex>

namespace sketchcar {
namespace {

/// Backfill pauses when it is this far ahead of the upkeep that turns its samples into panes and frees them.
constexpr std::size_t kMaxUndigestedSamples = 12'000'000;

bool wants_repair(const Metric& metric) { return !metric.missing.empty() && !metric.is_sweeping; }

}  // namespace

std::optional<Repair> begin_repair(State& state, Millis max_length, std::size_t max_metrics) {
  const std::lock_guard lock(state.mutex);
  if (state.is_repairing || state.filled_since_upkeep > kMaxUndigestedSamples) return std::nullopt;
  // The stream may have stopped since upkeep noted what is missing.
  const TimeRange fetchable{kStartOfTime, state.stream.fetchable_until()};
  TimeRange range;
  for (Metric* metric : state.catalog->metrics) {
    metric->missing.remove({fetchable.last + 1, kEndOfTime});
    if (!wants_repair(*metric)) continue;
    const TimeRange newest = metric->missing.ranges().back();
    if (newest.last > range.last || (newest.last == range.last && newest.first < range.first)) range = newest;
  }
  if (range.empty()) return std::nullopt;
  range.first = std::max(range.first, range.last - max_length + 1);

  Repair repair{.range = range};
  // With no stream to bring them, samples that Prometheus committed late are caught by an overlap.
  if (range.last == fetchable.last) repair.range.first -= state.options.ingest.allowed_lateness;
  for (Metric* metric : state.catalog->metrics) {
    if (repair.metrics.size() == max_metrics) break;
    if (!wants_repair(*metric) || !metric->missing.overlaps(range)) continue;
    repair.metrics.push_back(metric->name);
    metric->repairing = TimeSet(repair.range);
  }
  state.is_repairing = true;
  return repair;
}

Status fill(State& state, const Labels& labels, SampleSpan samples) {
  const std::shared_lock no_removals(state.keys.mutex);
  Metric* metric = state.catalog->find(labels.metric_name());
  if (metric == nullptr || !metric->takes_samples || samples.empty()) return {};
  const std::size_t limit = state.options.memory_limit_bytes;
  if (state.memory_bytes > static_cast<std::ptrdiff_t>(limit + limit / 16)) {
    return Error{ErrorCode::kTooLarge, "storage.memory_limit is reached"};
  }

  const std::size_t index_bytes = metric->series.memory_bytes();
  Series& series = *metric->series.find_or_add(labels);
  std::unique_lock series_lock(series.lock);
  const std::size_t before = series.samples.memory_bytes();
  const TimeRange changed = series.samples.merge(samples, SampleLog::OnConflict::kReplace).changed;
  const auto growth = static_cast<std::ptrdiff_t>(series.samples.memory_bytes() - before);
  series_lock.unlock();
  metric->sample_bytes += growth;
  state.memory_bytes += growth + static_cast<std::ptrdiff_t>(metric->series.memory_bytes() - index_bytes);
  state.filled_since_upkeep += samples.size();
  if (changed.empty()) return {};

  // Where samples were freed, those that come back are no news. Where they were thought complete, they are.
  const std::lock_guard lock(state.mutex);
  const TimeSet surprising = metric->held.clipped(changed);
  for (const TimeRange range : surprising.ranges()) state.invalidate(*metric, range);
  return {};
}

void finish_repair(State& state, const Repair& repair, bool is_complete) {
  const std::lock_guard lock(state.mutex);
  state.is_repairing = false;
  for (const std::string& name : repair.metrics) {
    Metric* metric = state.catalog->find(name);
    if (metric == nullptr) continue;
    if (is_complete) {
      metric->held.add(metric->repairing);
      metric->missing.remove(metric->repairing);
      ++metric->gains;
    }
    metric->repairing = {};
  }
  if (!is_complete) return;
  ++state.revision;
  ++state.repairs;
}

void rebuild(State& state, std::string_view name, TimeRange range) {
  const std::lock_guard no_upkeep(state.upkeep_mutex);
  Metric* metric = state.catalog->find(name);
  if (metric == nullptr) return;
  {
    const std::lock_guard lock(state.mutex);
    // What the stream has yet to bring is not in doubt.
    range.last = std::min(range.last, std::max(state.stream.position().highest, state.stream.watermark()));
    state.lose(*metric, range);
    ++metric->drops;
    metric->is_sweeping = true;
  }
  const Selection selection = metric->series.all();
  for (Series* series : selection.series) {
    const std::lock_guard lock(series->lock);
    const std::size_t before = series->samples.memory_bytes();
    series->samples.erase(range);
    metric->sample_bytes += static_cast<std::ptrdiff_t>(series->samples.memory_bytes() - before);
  }
  const std::lock_guard lock(state.mutex);
  metric->is_sweeping = false;
}

}  // namespace sketchcar
