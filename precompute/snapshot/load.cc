#include <unordered_set>

#include "precompute/snapshot/decoding.h"
#include "precompute/snapshot/schema.h"
#include "precompute/snapshot/snapshot.h"
#include "precompute/upkeep/replan.h"

namespace sketchcar {
namespace {

Error corrupt(std::string why) { return {ErrorCode::kCorrupt, std::move(why)}; }

/// Puts contents in the store as they are read. They count for nothing until commit() adds their coverage.
/// Requires State::upkeep_mutex.
class Loader {
 public:
  Loader(State& state, std::string_view origin) : state_(state), catalog_(*state.catalog), origin_(origin) {}

  Status take(std::string_view encoded) {
    using Taker = Status (Loader::*)(const Message&);
    using namespace schema::record;
    constexpr std::pair<std::uint32_t, Taker> kTakers[] = {
        {kHeader, &Loader::take_header}, {kMetric, &Loader::take_metric},
        {kSeries, &Loader::take_series}, {kTable, &Loader::take_table},
        {kRow, &Loader::take_row},       {kCoverage, &Loader::take_coverage}};
    ASSIGN_OR_RETURN(const Message record, Message::parse(encoded));
    if (has_coverage_ || record.has(kHeader) == has_header_) return corrupt("its records are out of order");
    for (const auto& [field, taker] : kTakers) {
      if (!record.has(field)) continue;
      ASSIGN_OR_RETURN(const Message content, Message::parse(record.bytes(field)));
      return (this->*taker)(content);
    }
    return {};
  }

  Result<LoadedSnapshot> commit() {
    if (!has_coverage_) return corrupt("it does not say what it covers");
    const std::lock_guard no_writes(state_.keys.mutex);
    const std::lock_guard lock(state_.mutex);
    state_.stream.restore(position_, state_.options.clock());
    state_.stream_resumed_at = resumed_at_;
    state_.derived_until = std::max(state_.derived_until, derived_until_);
    for (Metric* metric : catalog_.metrics) {
      if (metric->takes_samples) cover(*metric);
      const Selection selection = metric->series.all();
      for (const Series* series : selection.series)
        metric->arrivals.newest = std::max(metric->arrivals.newest, series->samples.newest());
    }
    for (auto& [table, built] : table_times_) {
      if (!std::ranges::all_of(table->metrics,
                               [](const Metric* input) { return input->takes_samples.load(); }))
        continue;
      table->progress = {.built = std::move(built)};
      ++loaded_.tables;
    }
    if (state_.options.has_upstream) {
      state_.apply({.lost_from = lost_from_});
      state_.stream.interrupt();
    }
    ++state_.revision;
    return loaded_;
  }

 private:
  Status take_header(const Message& header) {
    using namespace schema::header;
    if (header.bytes(kOrigin) != origin_) {
      return make_error(ErrorCode::kUnsupported, "it was saved with {}, and now there is {}",
                        header.bytes(kOrigin), origin_);
    }
    for (const std::uint32_t field : {kFront, kHighest, kHorizon, kResumedAt, kDerivedUntil}) {
      const Millis time = header.integer(field);
      if (time < 2 * kStartOfTime || time > kEndOfTime) return corrupt("its header has an invalid time");
    }
    position_ = {.is_live = header.integer(kIsLive) != 0,
                 .has_lost_requests = header.integer(kHasLostRequests) != 0,
                 .front = header.integer(kFront),
                 .highest = header.integer(kHighest),
                 .horizon = header.integer(kHorizon)};
    resumed_at_ = header.integer(kResumedAt);
    derived_until_ = header.integer(kDerivedUntil);
    loaded_.log_segment = header.integer(kLogSegment);
    if (state_.options.has_upstream) {
      const Millis reached =
          position_.is_live ? position_.front : std::max(position_.front, position_.horizon);
      lost_from_ = reached - state_.options.ingest.allowed_lateness;
    }
    if (header.bytes(kDialect) == schema::dialect_text(catalog_.dialect)) {
      for (const auto& table : catalog_.tables) tables_.emplace(table_identity(table->plan), table.get());
    }
    has_header_ = true;
    return {};
  }

  Status take_metric(const Message& saved) {
    using namespace schema::metric;
    metric_ = catalog_.find(saved.bytes(kName));
    const PanePlan panes{saved.all_integers(kPaneLengths),
                         static_cast<SummaryParts>(saved.integer(kPaneParts)), saved.real(kPaneSketchAlpha)};
    if (metric_ != nullptr && metric_->plan.panes == panes) with_panes_.insert(metric_);
    return {};
  }

  Status take_series(const Message& saved) {
    if (metric_ == nullptr || !metric_->takes_samples) return {};
    if (is_over_limit()) {
      const std::lock_guard lock(state_.mutex);
      state_.shed(*metric_);
      return {};
    }
    ASSIGN_OR_RETURN(const Labels labels, decode_labels(saved, schema::series::kLabels));
    if (labels.metric_name() != metric_->name) return corrupt("a series is under the wrong metric");
    const std::size_t before = metric_->memory_bytes();
    Status status = fill(*metric_->series.find_or_add(labels), saved);
    state_.memory_bytes += static_cast<std::ptrdiff_t>(metric_->memory_bytes() - before);
    ++loaded_.series;
    return status;
  }

  Status fill(Series& series, const Message& saved) {
    const std::lock_guard lock(series.lock);
    const std::size_t sample_bytes = series.samples.memory_bytes();
    const std::size_t pane_bytes = series.panes.memory_bytes();
    Status status = decode_samples(saved, series.samples);
    // Backfill only adds, and these may have come just after a change of labels that was not yet noticed.
    if (series.samples.newest() >= lost_from_) series.samples.erase({lost_from_, kEndOfTime});
    if (status.ok() && with_panes_.contains(metric_))
      status = decode_panes(saved, *metric_->layout, derived_until_, series.panes);
    metric_->sample_bytes += static_cast<std::ptrdiff_t>(series.samples.memory_bytes() - sample_bytes);
    metric_->pane_bytes += static_cast<std::ptrdiff_t>(series.panes.memory_bytes() - pane_bytes);
    return status;
  }

  Status take_table(const Message& saved) {
    table_ = find_table(saved.bytes(schema::table::kIdentity));
    return {};
  }

  Status take_row(const Message& saved) {
    if (table_ == nullptr) return {};
    if (is_over_limit()) {
      tables_.erase(table_identity(std::exchange(table_, nullptr)->plan));
      return {};
    }
    const std::lock_guard lock(table_->cells_mutex);
    Status status = decode_row(saved, table_->plan.step, *table_->cells);
    const std::size_t bytes = table_->cells->memory_bytes();
    state_.memory_bytes += static_cast<std::ptrdiff_t>(bytes - table_->bytes.exchange(bytes));
    return status;
  }

  Status take_coverage(const Message& coverage) {
    ASSIGN_OR_RETURN(const auto metrics, coverage.all_messages(schema::coverage::kMetrics));
    for (const Message& covered : metrics) {
      const Metric* metric = catalog_.find(covered.bytes(schema::covered::kName));
      if (metric == nullptr) continue;
      ASSIGN_OR_RETURN(std::vector<TimeSet> times, decode_times(covered));
      const bool fits =
          with_panes_.contains(metric) ? times.size() == 1 + metric->layout->levels() : !times.empty();
      if (!fits) return corrupt("a metric's coverage does not match its panes");
      metric_times_[metric] = std::move(times);
    }
    ASSIGN_OR_RETURN(const auto tables, coverage.all_messages(schema::coverage::kTables));
    for (const Message& covered : tables) {
      ASSIGN_OR_RETURN(const std::vector<TimeSet> times, decode_times(covered));
      if (times.size() != 1) return corrupt("a table's coverage is invalid");
      if (Table* table = find_table(covered.bytes(schema::covered::kName)))
        table_times_.emplace(table, times.front());
    }
    has_coverage_ = true;
    return {};
  }

  void cover(Metric& metric) {
    metric.missing = {};
    metric.swept_at = kStartOfTime;
    const auto found = metric_times_.find(&metric);
    if (found == metric_times_.end()) {
      state_.admit(metric);
      return;
    }
    metric.held = found->second.front();
    for (std::size_t level = 0; with_panes_.contains(&metric) && level < metric.panes.size(); ++level) {
      metric.panes[level] = {.built = found->second[level + 1]};
    }
    ++metric.gains;
  }

  Table* find_table(std::string_view identity) const {
    const auto found = tables_.find(std::string(identity));
    return found == tables_.end() ? nullptr : found->second;
  }

  // State may take a little more once loaded than it did when saved, and upkeep chooses better what to shed.
  bool is_over_limit() const {
    const std::size_t limit = state_.options.memory_limit_bytes;
    return state_.memory_bytes > static_cast<std::ptrdiff_t>(limit + limit / 8);
  }

  State& state_;
  const Catalog& catalog_;
  const std::string_view origin_;
  LoadedSnapshot loaded_;
  bool has_header_ = false;
  bool has_coverage_ = false;

  StreamTracker::Position position_;
  Millis resumed_at_ = kStartOfTime;
  Millis derived_until_ = kStartOfTime;
  Millis lost_from_ = kEndOfTime;

  // What the records now being read belong to; null where the plan has no use for them.
  Metric* metric_ = nullptr;
  Table* table_ = nullptr;
  std::unordered_set<const Metric*> with_panes_;    // Those whose saved panes apply.
  std::unordered_map<std::string, Table*> tables_;  // Those whose saved cells would apply, by identity.
  std::unordered_map<const Metric*, std::vector<TimeSet>> metric_times_;
  std::unordered_map<Table*, TimeSet> table_times_;
};

}  // namespace

Result<LoadedSnapshot> load_snapshot(Store& store, const std::string& path, std::string_view origin) {
  const std::lock_guard no_upkeep(store.state().upkeep_mutex);
  Loader loader(store.state(), origin);
  RETURN_IF_ERROR(
      read_records(path, schema::kSnapshot, [&](std::string_view record) { return loader.take(record); }));
  return loader.commit();
}

void note_lost_requests(Store& store) {
  State& state = store.state();
  const std::lock_guard lock(state.mutex);
  state.apply({.lost_from = state.stream.settled_until()});
  state.stream.note_lost_requests();
}

}  // namespace sketchcar
