#include "precompute/upkeep/upkeep.h"

#include "precompute/upkeep/retention.h"

namespace sketchcar {
namespace {

Millis tables_until(const State& state) {
  const StreamTracker& stream = state.stream;
  return std::max(stream.settled_until(),
                  stream.is_live() ? state.lateness.complete_until(stream.position().front) : kStartOfTime);
}

/// Once Prometheus can get no more samples that are dated before its queue's start, those that it has got are
/// fetched.
void reopen_unsent_times(State& state, Millis now) {
  for (Metric* metric : state.catalog->metrics) {
    const TimeRange starts = metric->arrivals.queue_starts;
    if (starts.empty()) continue;
    const Millis length = state.completeness.unsent_length(metric->name, metric->arrivals, now);
    if (state.complete_until(now) < starts.last + length) continue;
    state.lose(*metric, {starts.first - length, starts.last});
    metric->arrivals.queue_starts = {};
  }
}

}  // namespace

bool run_upkeep(State& state) {
  const std::lock_guard only_one(state.upkeep_mutex);
  std::unique_lock lock(state.mutex);
  const Millis now = state.options.clock();
  if (const auto stopped = state.stream.tick(now, state.completeness.delays().commit)) state.apply(*stopped);
  reopen_unsent_times(state, now);
  const Pass pass{state.catalog, state.stream.watermark(), state.stream.settled_until(), tables_until(state)};
  const std::uint64_t revision = state.revision;
  const bool is_over_limit =
      state.memory_bytes > static_cast<std::ptrdiff_t>(state.options.memory_limit_bytes);
  if (revision == state.kept_revision && pass.watermark - state.kept_watermark < kSecond && !is_over_limit &&
      state.filled_since_upkeep == 0) {
    return false;
  }
  const bool has_begun = state.stream.has_begun();
  const bool has_leapt = has_begun && pass.watermark - state.kept_watermark > kHour;
  state.derived_until = std::max(state.derived_until, pass.tables_until);
  state.filled_since_upkeep = 0;
  lock.unlock();

  bool has_more = false;
  for (Metric* metric : pass.catalog->metrics) {
    if (!metric->takes_samples) tend_excluded(state, *metric);
    // A series' panes are one run, so those from before a leap must go, or the gap would be padded.
    if (has_leapt && metric->layout != nullptr) retain(state, pass, *metric);
    if (has_begun) build_panes(state, pass, *metric);
  }
  if (has_begun) {
    for (const auto& table : pass.catalog->tables) {
      if (table->plan.stream == 0) has_more |= build_table(state, pass, *table);
      retain(state, pass, *table);
    }
    for (Metric* metric : pass.catalog->metrics) retain(state, pass, *metric);
  }
  enforce_memory_limit(state, *pass.catalog);

  lock.lock();
  if (!has_more) {
    state.kept_revision = revision;
    state.kept_watermark = pass.watermark;
  }
  return has_more;
}

}  // namespace sketchcar
