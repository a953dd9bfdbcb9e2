#include "precompute/upkeep/ingest.h"

#include <algorithm>
#include <shared_mutex>

#include "promql/model/time_text.h"

namespace sketchcar {
namespace {

using Entry = WriteBatch::Entry;
constexpr std::size_t kLookAhead = 12;
/// Between two samples of a series that is to look continuous.
constexpr Millis kLongestPause = 5 * kMinute;

struct Change {
  Metric* metric;
  TimeRange range;
};

/// Neighbours in a request mostly come from one scrape of one metric.
void add_unless_repeated(std::vector<Change>& changes, Metric& metric, TimeRange range) {
  if (changes.empty() || changes.back().metric != &metric || changes.back().range != range)
    changes.push_back({&metric, range});
}

/// Reused from batch to batch, so that writing to known series allocates nothing.
struct Scratch {
  std::vector<Series*> series;  ///< By entry; null where its samples are dropped.
  std::vector<Change> changes;
  SampleBuffer late;
};

class BatchWriter {
 public:
  BatchWriter(State& state, const WriteBatch& batch, Scratch& scratch)
      : state_(state), batch_(batch), scratch_(scratch), now_(state.options.clock()) {}

  /// Returns false if a series must be created first.
  bool find_series() {
    state_.keys.find_all(batch_.entries, scratch_.series);
    for (std::size_t i = 0; i < batch_.entries.size(); ++i) {
      if (scratch_.series[i] != nullptr || batch_.entries[i].sample_count == 0) continue;
      const Metric* metric = state_.catalog->find(batch_.entries[i].metric_name);
      if (metric != nullptr && metric->takes_samples) return false;
    }
    return true;
  }

  /// Requires the index's exclusive lock.
  void create_series() {
    for (std::size_t i = 0; i < batch_.entries.size(); ++i) {
      const Entry& entry = batch_.entries[i];
      Series*& series = scratch_.series[i] = state_.keys.find(entry.key);
      Metric* metric = series == nullptr ? state_.catalog->find(entry.metric_name) : nullptr;
      if (metric != nullptr && metric->takes_samples && entry.sample_count > 0)
        series = create(entry, *metric);
    }
  }

  WriteOutcome write() {
    scratch_.changes.clear();
    const std::vector<Series*>& series = scratch_.series;
    for (std::size_t i = 0; i < series.size(); ++i) {
      if (i + kLookAhead < series.size() && series[i + kLookAhead] != nullptr) {
        series[i + kLookAhead]->samples.prefetch_for_append();
      }
      const Entry& entry = batch_.entries[i];
      if (entry.histogram_count > 0) [[unlikely]] {
        note_histograms(entry);
      }
      if (series[i] != nullptr && series[i]->metric->takes_samples) [[likely]] {
        write_entry(entry, *series[i]);
      } else {
        count_unkept(entry);
      }
    }
    state_.memory_bytes += growth_;
    record_coverage();
    return std::move(outcome_);
  }

 private:
  Millis latest_allowed() const { return now_ + StreamTracker::kMaxLead; }

  void note_invalid(std::string reason) {
    if (outcome_.first_invalid.empty()) outcome_.first_invalid = std::move(reason);
  }

  Series* create(const Entry& entry, Metric& metric) {
    const Result<Labels> labels = batch_.labels_of(entry);
    if (!labels.ok()) {
      note_invalid(labels.error().message);
      if (state_.options.has_upstream) note_refused(entry, metric, labels.error());
      return nullptr;
    }
    if (state_.memory_bytes + growth_ > state_.options.memory_ceiling_bytes()) {
      const std::lock_guard lock(state_.mutex);
      state_.shed(metric);
      return nullptr;
    }
    const std::size_t before = metric.series.memory_bytes();
    Series* series = metric.series.find_or_add(*labels);
    growth_ += static_cast<std::ptrdiff_t>(metric.series.memory_bytes() - before);
    state_.keys.add(entry.key, *series);
    return series;
  }

  // Prometheus may hold the series all the same, and no answer may lack it.
  void note_refused(const Entry& entry, Metric& metric, const Error& cause) {
    if (cause.code == ErrorCode::kTooLarge) {
      const std::lock_guard lock(state_.mutex);
      metric.exclusion.unfaithful_for = "one of its series is refused: " + cause.message;
      state_.exclude(metric);
      return;
    }
    TimeRange range;
    for (std::size_t i = 0; i < entry.sample_count; ++i)
      range.extend_to(
          std::clamp(batch_.samples[entry.first_sample + i].time, kStartOfTime, latest_allowed()));
    note_loss(metric, range);
  }

  void note_histograms(const Entry& entry) {
    Metric* metric = state_.catalog->find(entry.metric_name);
    outcome_.drop(metric != nullptr ? DropReason::kNativeHistogram : DropReason::kUnplanned,
                  entry.histogram_count);
    if (metric == nullptr) return;
    const std::lock_guard lock(state_.mutex);
    metric->exclusion.has_native_histograms = true;
    state_.exclude(*metric);
  }

  void count_unkept(const Entry& entry) {
    DropReason reason = DropReason::kUnplanned;
    if (const Metric* metric = state_.catalog->find(entry.metric_name)) {
      const std::lock_guard lock(state_.mutex);
      if (metric->takes_samples) reason = DropReason::kInvalidLabels;
      if (metric->exclusion.shed_until) reason = DropReason::kMemoryLimit;
      if (metric->exclusion.has_native_histograms) reason = DropReason::kNativeHistogram;
    }
    outcome_.drop(reason, entry.sample_count);
  }

  void write_entry(const Entry& entry, Series& series) {
    const std::span<const Sample> samples(batch_.samples.data() + entry.first_sample, entry.sample_count);
    Metric& metric = *series.metric;
    const Millis oldest = metric.oldest_wanted.load(std::memory_order_relaxed);
    std::ptrdiff_t growth = 0;
    std::size_t appended = 0;
    const std::lock_guard lock(series.lock);
    for (; appended < samples.size(); ++appended) {
      const Sample sample = samples[appended];
      if (sample.time <= series.samples.newest() || sample.time < oldest || sample.time > latest_allowed())
        break;
      growth += series.samples.append(sample);
    }
    if (appended > 0) note_change(metric, {samples.front().time, samples[appended - 1].time});
    outcome_.accepted += appended;
    if (appended < samples.size()) [[unlikely]] {
      const std::size_t before = series.samples.memory_bytes();
      write_unusual(samples.subspan(appended), series, oldest);
      growth += static_cast<std::ptrdiff_t>(series.samples.memory_bytes() - before);
    }
    if (growth != 0) {
      metric.sample_bytes += growth;
      growth_ += growth;
    }
  }

  void note_change(Metric& metric, TimeRange range) {
    add_unless_repeated(scratch_.changes, metric, range);
    earliest_change_ = std::min(earliest_change_, range.first);
  }

  void write_unusual(std::span<const Sample> samples, Series& series, Millis oldest) {
    SampleBuffer& run = scratch_.late;
    run.clear();
    for (const Sample& sample : samples) {
      if (sample.time > latest_allowed()) {
        refuse_future(sample.time, series);
      } else if (sample.time < oldest) {
        outcome_.drop(DropReason::kTooOld, 1);
        note_loss(*series.metric, {kStartOfTime, std::max(sample.time, kStartOfTime)});
      } else {
        if (run.size() > 0 && sample.time <= run.span().times.back()) merge_run(series);
        run.push_back(sample);
      }
    }
    merge_run(series);
  }

  void refuse_future(Millis time, const Series& series) {
    outcome_.drop(DropReason::kTooFarAhead, 1);
    note_invalid(fmt::format("{}: the sample at {} ms is more than ten minutes ahead of the clock",
                             series.labels.to_string(), time));
    // Prometheus may hold it all the same. Whole hours keep a sender with a wrong clock to a few holes.
    if (state_.options.has_upstream && time < kEndOfTime)
      note_loss(*series.metric, {time, ceil_to(time, kHour)});
  }

  void note_loss(Metric& metric, TimeRange range) { add_unless_repeated(losses_, metric, range); }

  void merge_run(Series& series) {
    SampleBuffer& run = scratch_.late;
    const SampleLog::Merged merged = series.samples.merge(run.span(), SampleLog::OnConflict::kKeepHeld);
    outcome_.accepted += merged.added;
    outcome_.drop(DropReason::kConflict, merged.conflicts);
    outcome_.drop(DropReason::kDuplicate, run.size() - merged.added - merged.conflicts);
    if (merged.conflicts > 0) {
      note_invalid(fmt::format("{}: another value is already held for a sample at or after {}",
                               series.labels.to_string(), format_rfc3339(run.span().times.front())));
    }
    if (!merged.changed.empty()) note_change(*series.metric, merged.changed);
    run.clear();
  }

  /// Requires State::mutex.
  void record_arrivals() {
    for (const auto& [metric, range] : scratch_.changes) {
      metric->arrivals.newest = std::max(metric->arrivals.newest, range.last);
      if (!state_.completeness.note_arrival(metric->name, range.first, now_)) continue;
      outcome_.shows_more_backdating = true;
      // Others of its kind may have fallen into the last break, when their dates were thought complete.
      const Millis resumed_at = state_.stream_resumed_at;
      const Millis reach = state_.completeness.backdating(metric->name, now_) + kLongestPause;
      if (range.first < resumed_at + kLongestPause)
        state_.lose(*metric, {resumed_at - reach, resumed_at - 1});
    }
    state_.completeness.observe(batch_.samples, now_);
  }

  void record_coverage() {
    TimeRange span;
    for (const Sample& sample : batch_.samples) {
      if (sample.time <= latest_allowed() && sample.time > kStartOfTime) span.extend_to(sample.time);
    }
    const std::lock_guard lock(state_.mutex);
    state_.lateness.observe(state_.stream.position().front, earliest_change_);
    state_.writes += span.empty() ? 0 : 1;
    for (const StreamBreak& found : state_.stream.observe(batch_.samples, span, now_)) state_.apply(found);
    if (state_.options.has_upstream) record_arrivals();
    for (const Change& loss : losses_) state_.lose(*loss.metric, loss.range);
    if (earliest_change_ > state_.derived_until) return;
    for (const Change& change : scratch_.changes) state_.invalidate(*change.metric, change.range);
  }

  State& state_;
  const WriteBatch& batch_;
  Scratch& scratch_;
  const Millis now_;
  WriteOutcome outcome_;
  std::vector<Change> losses_;
  Millis earliest_change_ = kEndOfTime;
  std::ptrdiff_t growth_ = 0;
};

}  // namespace

WriteOutcome ingest(State& state, const WriteBatch& batch) {
  thread_local Scratch scratch;
  BatchWriter writer(state, batch, scratch);
  if (const std::shared_lock lock(state.keys.mutex); writer.find_series()) return writer.write();
  const std::lock_guard lock(state.keys.mutex);
  writer.create_series();
  return writer.write();
}

}  // namespace sketchcar
