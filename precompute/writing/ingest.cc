#include "precompute/writing/ingest.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <shared_mutex>

#include "precompute/maintenance/limits.h"
#include "precompute/writing/late_samples.h"
#include "promql/model/time_text.h"

namespace sketchcar {
namespace {

using Entry = WriteBatch::Entry;
constexpr std::size_t kLookAhead = 8;
/// Between two samples of a series that is to look continuous.
constexpr Millis kLongestPause = 5 * kMinute;

struct Change {
  MetricHead* head;
  LayerSize growth;
};

struct LateSample {
  HeadSeries* series;
  const Entry* entry;  ///< Null for a component, which counts for nothing in the outcome.
  Sample sample;
};

SeriesKey key_of(SeriesKey series, Component component) {
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  const std::uint64_t number = std::uint64_t{static_cast<std::uint32_t>(component.index)} << 8 |
                               static_cast<std::uint8_t>(component.kind);
  return {series.low + number * kGoldenRatio, series.high ^ number};
}

/// Reused from batch to batch, so that writing to known series allocates nothing.
struct Scratch {
  std::vector<HeadSeries*> series;  ///< By entry; null where its key is not known.
  std::vector<Change> changes;
};

class BatchWriter {
 public:
  BatchWriter(Catalog& catalog, const WriteBatch& batch, Scratch& scratch)
      : catalog_(catalog), batch_(batch), scratch_(scratch), now_(catalog.options.clock()) {}

  WriteOutcome write() {
    scratch_.changes.clear();
    const std::vector<HeadSeries*>& known = scratch_.series;
    catalog_.keys.find_all(batch_.entries, scratch_.series);
    auto histogram = batch_.histograms.begin();
    for (std::size_t i = 0; i < known.size(); ++i) {
      if (i + 2 * kLookAhead < known.size()) __builtin_prefetch(known[i + 2 * kLookAhead], 1);
      if (i + kLookAhead < known.size() && known[i + kLookAhead] != nullptr)
        known[i + kLookAhead]->samples.prefetch_end();
      const Entry& entry = batch_.entries[i];
      HeadSeries* series = known[i];
      if (series == nullptr || !series->head->metric->takes_samples) [[unlikely]] {
        series = create(entry);
      }
      for (bool is_first = true; histogram != batch_.histograms.end() && histogram->entry == i; ++histogram) {
        if (std::exchange(is_first, false) && series != nullptr && !has_room_for_buckets(entry, *series))
          series = nullptr;
        if (series != nullptr) add_components(entry, *histogram, *series);
      }
      if (series != nullptr) outcome_.accepted += append(entry, samples_of(entry), *series);
    }
    if (!late_.empty()) insert_late();
    record();
    return std::move(outcome_);
  }

 private:
  Millis latest_allowed() const { return now_ + StreamTracker::kMaxLead; }
  std::span<const Sample> samples_of(const Entry& entry) const {
    return std::span(batch_.samples).subspan(entry.first_sample, entry.sample_count);
  }

  void note_invalid(std::string reason) {
    if (outcome_.first_invalid.empty()) outcome_.first_invalid = std::move(reason);
  }

  /// Neighbours in a request mostly come from one scrape of one metric.
  void note_change(MetricHead& head, const LayerSize& growth) {
    std::vector<Change>& changes = scratch_.changes;
    if (changes.empty() || changes.back().head != &head ||
        (changes.back().growth.span != growth.span && !changes.back().growth.span.empty())) {
      changes.push_back({&head});
    }
    changes.back().growth.add(growth);
  }

  /// Gives null, and counts the entry's samples, if they are not to be kept.
  HeadSeries* create(const Entry& entry) {
    MetricHead* const head = head_for(entry);
    if (head == nullptr) return nullptr;
    const Result<Labels> labels = batch_.labels_of(entry);
    if (!labels.ok()) {
      refuse(entry, *head->metric, labels.error());
      return nullptr;
    }
    return &add_series(*head, *labels, entry.key);
  }

  HeadSeries& add_series(MetricHead& head, const Labels& labels, SeriesKey key) {
    LayerSize growth;
    HeadSeries& series = head.find_or_add(labels, growth);
    // A sender that shuffles its labels must not grow the index for free.
    if (catalog_.keys.add(key, series)) growth.bytes += KeyIndex::kBytesPerKey;
    note_change(head, growth);
    return series;
  }

  MetricHead* head_for(const Entry& entry) {
    if (last_head_ != nullptr && last_head_->metric->name == entry.metric_name &&
        last_head_->metric->takes_samples)
      return last_head_;
    const std::lock_guard lock(catalog_.mutex);
    if (entry.metric_name.empty()) {
      catalog_.exclude(*catalog_.others, ExclusionCause::kNamelessSeries,
                       "there are series with no metric name");
      outcome_.drop(DropReason::kUnplanned, entry.sample_count);
      return nullptr;
    }
    Metric* const metric = catalog_.find_or_add(entry.metric_name);
    if (metric != nullptr && metric->takes_samples) return last_head_ = &open_head(*metric);
    if (metric == nullptr) pause_for_names(catalog_);
    const Exclusion& exclusion = (metric != nullptr ? *metric : *catalog_.others).exclusion;
    outcome_.drop(exclusion.is_kept ? DropReason::kMemoryLimit : DropReason::kUnplanned, entry.sample_count);
    if (exclusion.is_kept && !catalog_.options.has_upstream)
      note_invalid(fmt::format("{:.100} is not kept: {}", entry.metric_name, exclusion.reason));
    return nullptr;
  }

  // Prometheus may hold the series all the same, and no answer may lack it.
  void refuse(const Entry& entry, Metric& metric, const Error& cause) {
    note_invalid(cause.message);
    outcome_.drop(DropReason::kInvalidLabels, entry.sample_count);
    if (!catalog_.options.has_upstream) return;
    if (cause.code == ErrorCode::kTooLarge) {
      const std::lock_guard lock(catalog_.mutex);
      catalog_.exclude(metric, ExclusionCause::kRefusedSeries,
                       "one of its series is refused: " + cause.message);
      return;
    }
    note_loss(metric, span_of(entry));
  }

  TimeRange span_of(const Entry& entry) const {
    TimeRange range;
    for (const Sample& sample : samples_of(entry))
      range.extend_to(std::clamp(sample.time, kStartOfTime, latest_allowed()));
    return range;
  }

  /// A new bucket takes two bytes of a request, and as much memory as a series. Counts the entry's samples if
  /// there is no room.
  bool has_room_for_buckets(const Entry& entry, HeadSeries& series) {
    constexpr std::size_t kBytesPerBucket = 256;
    if (new_components_ * kBytesPerBucket <= head_budget(catalog_) / 2) return true;
    outcome_.drop(DropReason::kMemoryLimit, entry.sample_count);
    if (!catalog_.options.has_upstream)
      note_invalid(entry, "its request has more new buckets than fit in storage.memory_limit");
    note_loss(*series.head->metric, span_of(entry));
    return false;
  }

  // They go in before the marker, so that a reader who finds that finds them.
  void add_components(const Entry& entry, const WriteBatch::HistogramSample& histogram, HeadSeries& series) {
    Metric& metric = *series.head->metric;
    const Millis time = std::clamp(histogram.time, kStartOfTime, kEndOfTime);
    if (histogram.is_malformed) {
      outcome_.drop(DropReason::kNativeHistogram, 1);
      if (histogram.lacks_bounds && catalog_.options.has_upstream) {
        const std::lock_guard lock(catalog_.mutex);
        catalog_.note_unsent_histograms(std::min(time, now_));
        return catalog_.note_histograms(metric);
      }
      note_invalid(entry, batch_.first_malformation);
      if (catalog_.options.has_upstream) note_loss(metric, {time, time});
      return;
    }
    if (histogram.component_count == 0 || time > latest_allowed() ||
        time < std::max<Millis>(metric.oldest_wanted, kStartOfTime + 1))
      return;
    if (std::exchange(last_with_histograms_, &metric) != &metric) {
      const std::lock_guard lock(catalog_.mutex);
      catalog_.note_streamed_histogram(metric, time);
    }
    // The first sample at a time stays, and must gain no component from another.
    if (!histogram_times_.emplace(&series, time).second || has_sample_at(catalog_, series, time)) return;
    Labels labels;
    for (const auto [component, value] :
         std::span(batch_.components).subspan(histogram.first_component, histogram.component_count)) {
      const SeriesKey key = key_of(entry.key, component);
      HeadSeries* kept = catalog_.keys.find(key);
      if (kept == nullptr) {
        if (labels.empty()) labels = series.head->labels_of(series);
        kept = &add_series(*series.head, component.labels_for(labels), key);
        ++new_components_;
      }
      const Sample sample{time, value};
      append(entry, {&sample, 1}, *kept, /*is_component=*/true);
    }
  }

  /// Returns how many came in order.
  std::size_t append(const Entry& entry, std::span<const Sample> samples, HeadSeries& series,
                     bool is_component = false) {
    if (samples.empty()) return 0;
    const Metric& metric = *series.head->metric;
    const Millis after = std::max(metric.oldest_wanted.load(std::memory_order_relaxed) - 1,
                                  metric.stored_until.load(std::memory_order_relaxed));
    std::unique_lock lock(series.lock);
    const std::size_t bytes = series.samples.memory_bytes();
    std::size_t count = 0;
    for (; count < samples.size(); ++count) {
      const Sample sample = samples[count];
      if (sample.time <= std::max(series.samples.newest(), after) || sample.time > latest_allowed()) break;
      series.samples.append(sample);
    }
    const LayerSize growth{.samples = count,
                           .longest = series.samples.size(),
                           .bytes = series.samples.memory_bytes() - bytes,
                           .span = {samples.front().time, series.samples.newest()}};
    lock.unlock();
    if (count > 0) note_change(*series.head, growth);
    for (const Sample& sample : samples.subspan(count))
      is_component ? late_.push_back({&series, nullptr, sample}) : set_aside(entry, series, sample);
    return count;
  }

  void set_aside(const Entry& entry, HeadSeries& series, Sample sample) {
    Metric& metric = *series.head->metric;
    if (sample.time > latest_allowed()) {
      outcome_.drop(DropReason::kTooFarAhead, 1);
      note_invalid(
          entry, fmt::format("the sample at {} ms is more than ten minutes ahead of the clock", sample.time));
      // Prometheus may hold it all the same. Whole hours keep a sender with a wrong clock to a few holes.
      if (catalog_.options.has_upstream && sample.time < kEndOfTime)
        note_loss(metric, {sample.time, ceil_to(sample.time, kHour)});
    } else if (const Millis oldest = metric.oldest_wanted; sample.time < std::max(oldest, kStartOfTime + 1)) {
      outcome_.drop(DropReason::kTooOld, 1);
      note_loss(metric, {kStartOfTime, std::max(sample.time, kStartOfTime)});
    } else {
      late_.push_back({&series, &entry, sample});
    }
  }

  void note_invalid(const Entry& entry, std::string_view fault) {
    if (!outcome_.first_invalid.empty()) return;
    const Result<Labels> labels = batch_.labels_of(entry);
    note_invalid(
        fmt::format("{}: {}", labels.ok() ? labels->to_string() : std::string(entry.metric_name), fault));
  }

  void note_loss(Metric& metric, TimeRange range) {
    if (losses_.empty() || losses_.back() != std::pair(&metric, range)) losses_.emplace_back(&metric, range);
  }

  // All of a series' late samples go in at once, as each insertion takes time for all that the head has of
  // it.
  void insert_late() {
    std::ranges::stable_sort(late_, {},
                             [](const LateSample& one) { return std::pair(one.series, one.sample.time); });
    SampleBuffer run;
    for (std::size_t first = 0, end = 0; first < late_.size(); first = end) {
      HeadSeries& series = *late_[first].series;
      std::size_t conflicts = 0;
      run.clear();
      for (; end < late_.size() && late_[end].series == &series; ++end) {
        const Sample sample = late_[end].sample;
        if (run.size() == 0 || sample.time > run.span().times.back()) run.push_back(sample);
        conflicts += std::bit_cast<std::uint64_t>(sample.value) !=
                             std::bit_cast<std::uint64_t>(run.span().values.back())
                         ? 1
                         : 0;
      }
      const Insertion insertion = insert_samples(catalog_, series, run.span());
      if (insertion.growth.samples > 0) note_change(*series.head, insertion.growth);
      if (late_[first].entry == nullptr) continue;
      conflicts += insertion.conflicts;
      outcome_.accepted += insertion.growth.samples;
      outcome_.drop(DropReason::kConflict, conflicts);
      outcome_.drop(DropReason::kDuplicate, end - first - insertion.growth.samples - conflicts);
      if (conflicts > 0) {
        note_invalid(*late_[first].entry, "another value is already held for a sample at or after " +
                                              format_rfc3339(run.span().times.front()));
      }
    }
  }

  /// Requires Catalog::mutex.
  void record_arrival(Metric& metric, TimeRange range) {
    metric.arrivals.newest = std::max(metric.arrivals.newest, range.last);
    if (!catalog_.completeness.note_arrival(metric.name, range.first, now_)) return;
    outcome_.shows_more_backdating = true;
    // Others of its kind may have fallen into the last break, when their dates were thought complete.
    const Millis resumed_at = catalog_.stream_resumed_at;
    const Millis reach = catalog_.completeness.backdating(metric.name, now_) + kLongestPause;
    if (range.first < resumed_at + kLongestPause) catalog_.lose(metric, {resumed_at - reach, resumed_at - 1});
  }

  void record() {
    TimeRange span;
    for (const Sample& sample : batch_.samples) {
      if (sample.time <= latest_allowed() && sample.time > kStartOfTime) span.extend_to(sample.time);
    }
    Millis earliest_change = kEndOfTime;
    for (const Change& change : scratch_.changes)
      earliest_change = std::min(earliest_change, change.growth.span.first);

    const std::lock_guard lock(catalog_.mutex);
    catalog_.lateness.observe(catalog_.stream.position().front, earliest_change);
    catalog_.batches += span.empty() ? 0 : 1;
    for (const StreamBreak& found : catalog_.stream.observe(batch_.samples, span, now_))
      catalog_.apply(found);
    for (const auto& [head, growth] : scratch_.changes) {
      note_growth(catalog_, *head, growth);
      if (growth.span.empty()) continue;
      if (catalog_.options.has_upstream) record_arrival(*head->metric, growth.span);
      catalog_.invalidate(*head->metric, growth.span);
      catalog_.note_change(head->metric->name, growth.span);
    }
    if (catalog_.options.has_upstream) catalog_.completeness.observe(batch_.samples, now_);
    for (const auto& [metric, range] : losses_) catalog_.lose(*metric, range);
  }

  Catalog& catalog_;
  const WriteBatch& batch_;
  Scratch& scratch_;
  const Millis now_;
  WriteOutcome outcome_;
  MetricHead* last_head_ = nullptr;
  const Metric* last_with_histograms_ = nullptr;
  std::size_t new_components_ = 0;
  absl::flat_hash_set<std::pair<const HeadSeries*, Millis>> histogram_times_;
  std::vector<LateSample> late_;
  std::vector<std::pair<Metric*, TimeRange>> losses_;
};

}  // namespace

WriteOutcome ingest(Catalog& catalog, const WriteBatch& batch) {
  thread_local Scratch scratch;
  const std::shared_lock heads_stay_open(catalog.writes);
  return BatchWriter(catalog, batch, scratch).write();
}

}  // namespace sketchcar
