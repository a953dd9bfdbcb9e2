#include "precompute/upkeep/repair.h"

#include <shared_mutex>

#include "promql/model/seconds.h"

namespace sketchcar {
namespace {

/// A last stretch this much too long is taken whole, rather than leave a sliver for another request.
constexpr double kSlack = 1.25;
constexpr std::uint64_t kRepairsPerOlderOne = 4;

/// Backfill pauses when it is so far ahead of the upkeep that turns its samples into panes and frees them.
bool is_too_far_ahead(const State& state) {
  constexpr std::size_t kMostSamples = 24'000'000;
  return state.filled_since_upkeep >
         std::min(kMostSamples, 2 * most_samples_per_repair(state.options.memory_limit_bytes));
}

bool wants_repair(const Metric& metric) { return !metric.missing.empty() && !metric.is_sweeping; }

struct Hole {
  Metric* metric = nullptr;
  TimeRange range;
};

/// The newest hole, and of those the longest, once the `skipped` newest of each metric are left aside.
Hole most_urgent(const Catalog& catalog, std::size_t skipped) {
  Hole found;
  for (Metric* metric : catalog.metrics) {
    const std::vector<TimeRange>& holes = metric->missing.ranges();
    if (!wants_repair(*metric) || holes.size() <= skipped) continue;
    const TimeRange hole = holes[holes.size() - 1 - skipped];
    if (hole.last > found.range.last || (hole.last == found.range.last && hole.first < found.range.first))
      found = {metric, hole};
  }
  return found;
}

Hole next_hole(const State& state) {
  if (state.repairs_begun % kRepairsPerOlderOne == kRepairsPerOlderOne - 1) {
    if (const Hole older = most_urgent(*state.catalog, 1); older.metric != nullptr) return older;
  }
  return most_urgent(*state.catalog, 0);
}

double expected_samples(const Metric& metric, TimeRange range) {
  return metric.plan.samples_per_second * to_seconds(range.length());
}

/// Prometheus spends as much on opening a series as on sending hundreds of its samples, so one metric's
/// stretch is made as long as the samples allow, and others share the request only if there is room.
Millis length_for(const Metric& metric, TimeRange missing, double samples) {
  const double share = samples / std::max(expected_samples(metric, missing), 1.0);
  const auto length = static_cast<double>(missing.length()) * (share * kSlack >= 1 ? 1 : share);
  return std::max(static_cast<Millis>(length), kSecond);
}

/// With no stream to bring them, samples that Prometheus gets late are caught by an overlap. It reaches back
/// to a metric's newest sample, which shows one that is backdated as a whole.
Millis start_of_poll(const State& state, const Metric& metric, TimeRange range) {
  const Millis overlap = state.completeness.delays().unseen_backdating +
                         state.completeness.backdating(metric.name, state.options.clock());
  const Millis after_newest =
      std::max(metric.arrivals.newest + 1, range.first - Completeness::kLongestBackdating);
  return std::max(std::min(range.first - overlap, metric.held.empty() ? kEndOfTime : after_newest),
                  state.forgone_until + 1);
}

}  // namespace

std::size_t most_samples_per_repair(std::size_t memory_limit_bytes) {
  constexpr std::size_t kLimitBytesPerSample = 32;
  return memory_limit_bytes / kLimitBytesPerSample + 1;
}

std::optional<Repair> begin_repair(State& state, const RepairLimits& limits) {
  const std::lock_guard lock(state.mutex);
  if (state.is_repairing || is_too_far_ahead(state)) return std::nullopt;
  // The stream may have stopped since upkeep noted what is missing.
  const Millis fetchable_until = state.stream.fetchable_until();
  for (Metric* metric : state.catalog->metrics) metric->missing.remove({fetchable_until + 1, kEndOfTime});
  const Hole hole = next_hole(state);
  Metric* const first = hole.metric;
  if (first == nullptr) return std::nullopt;

  const auto has_profile = [&](const Metric& metric) {
    return limits.trusts_profiles && metric.plan.samples_per_second > 0;
  };
  const auto samples = static_cast<double>(limits.samples);
  TimeRange range = hole.range;
  const Millis length = std::min(length_for(*first, range, samples),
                                 has_profile(*first) ? RepairLimits::kLongest : limits.length);
  range.first = std::max(range.first, range.last - length + 1);

  Repair repair{.range = range, .is_sized_by_profile = has_profile(*first)};
  const bool is_poll = range.last == fetchable_until;
  if (is_poll) repair.range.first = start_of_poll(state, *first, range);
  double expected = 0;
  const auto take = [&](Metric& metric) {
    expected += expected_samples(metric, range);
    repair.metrics.push_back(metric.name);
    metric.repairing = TimeSet(repair.range);
  };
  const auto fits = [&](const Metric& metric) {
    if (is_poll && start_of_poll(state, metric, range) != repair.range.first) return false;
    return has_profile(metric) == repair.is_sized_by_profile &&
           expected + expected_samples(metric, range) <= kSlack * samples;
  };
  take(*first);
  for (Metric* metric : state.catalog->metrics) {
    if (repair.metrics.size() >= limits.metrics) break;
    if (metric != first && wants_repair(*metric) && metric->missing.overlaps(range) && fits(*metric))
      take(*metric);
  }
  state.is_repairing = true;
  ++state.repairs_begun;
  return repair;
}

Status fill(State& state, const Labels& labels, SampleSpan samples) {
  const std::shared_lock no_removals(state.keys.mutex);
  Metric* metric = state.catalog->find(labels.metric_name());
  if (metric == nullptr || !metric->takes_samples || samples.empty()) return {};
  if (state.memory_bytes > state.options.memory_ceiling_bytes()) {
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
  metric->arrivals.newest = std::max(metric->arrivals.newest, changed.last);
  if (!state.stream.is_live() && metric->held.contains({changed.first, changed.first})) {
    const Millis now = state.options.clock();
    state.completeness.note_backdating(metric->name, now - changed.first, now);
  }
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
