#include "precompute/store.h"

#include <utility>

#include "precompute/query_shape.h"
#include "precompute/reading/store_source.h"
#include "precompute/upkeep/ingest.h"
#include "precompute/upkeep/repair.h"
#include "precompute/upkeep/replan.h"
#include "precompute/upkeep/upkeep.h"
#include "promql/parser/printer.h"

namespace sketchcar {

Store::Store(StoreOptions options, const Plan& plan, const Dialect& dialect)
    : state_(std::make_unique<State>(std::move(options))) {
  replan(plan, dialect);
}

Store::~Store() = default;

void Store::replan(const Plan& plan, const Dialect& dialect) { sketchcar::replan(*state_, plan, dialect); }
WriteOutcome Store::write(const WriteBatch& batch) { return ingest(*state_, batch); }
bool Store::maintain() { return run_upkeep(*state_); }

std::unique_ptr<Source> Store::source(const Dialect& dialect, SliverPolicy slivers, const Tail* tail) const {
  return std::make_unique<StoreSource>(*state_, dialect, StoreSource::Cuts::kTry, std::move(slivers), tail);
}

std::optional<Millis> Store::complete_until(std::string_view name) const {
  const Millis now = state_->options.clock();
  const std::lock_guard lock(state_->mutex);
  const Metric* metric = state_->catalog->find(name);
  if (metric == nullptr || metric->held.empty()) return std::nullopt;
  const Millis until = std::min(state_->complete_until(*metric, now), metric->held.ranges().back().last);
  // Fetching from the start of a recent hole keeps the long windows that cross it from being forwarded.
  constexpr Millis kRecent = 5 * kMinute;
  for (const TimeRange hole : metric->missing.ranges()) {
    if (hole.last >= until - kRecent && metric->held.contains({hole.first - 1, hole.first - 1}))
      return std::min(until, hole.first - 1);
  }
  return until;
}

Millis Store::complete_until() const {
  const Millis now = state_->options.clock();
  const std::lock_guard lock(state_->mutex);
  return state_->complete_until(now);
}

std::size_t Store::count_series(std::string_view name, const Selector& selector) const {
  const std::shared_ptr<const Catalog> catalog = state_->current_catalog();
  const Metric* metric = catalog->find(name);
  return metric != nullptr ? metric->series.select(selector).series.size() : 0;
}

bool Store::visit_newest(std::string_view name, const Selector& selector, TimeRange range,
                         const std::function<bool(const Labels&, SampleSpan)>& visit) const {
  const std::shared_ptr<const Catalog> catalog = state_->current_catalog();
  const Metric* metric = catalog->find(name);
  if (metric == nullptr) return false;
  const Selection selection = metric->series.select(selector);
  SampleBuffer samples;
  return std::ranges::all_of(selection.series, [&](const Series* series) {
    samples.clear();
    {
      const std::lock_guard lock(series->lock);
      const SampleLog& log = series->samples;
      log.read({log.newest() < range.first ? log.newest() : log.run_start_at(range.first - 1), range.last},
               samples);
    }
    return visit(series->labels, samples.span());
  });
}

AccuracyTarget Store::target_for(const Expr& expr) const {
  const std::shared_ptr<const Catalog> catalog = state_->current_catalog();
  const auto planned = catalog->targets_by_text.find(to_promql(expr));
  if (planned != catalog->targets_by_text.end()) return planned->second;
  const auto alike = catalog->targets_by_shape.find(query_shape(expr));
  return alike != catalog->targets_by_shape.end() ? alike->second : catalog->default_target;
}

std::optional<Repair> Store::begin_repair(const RepairLimits& limits) {
  return sketchcar::begin_repair(*state_, limits);
}

Status Store::fill(const Labels& labels, SampleSpan samples) {
  return sketchcar::fill(*state_, labels, samples);
}

void Store::finish_repair(const Repair& repair, bool is_complete) {
  sketchcar::finish_repair(*state_, repair, is_complete);
}

void Store::rebuild(std::string_view metric, TimeRange range) { sketchcar::rebuild(*state_, metric, range); }

void Store::forgo_until(Millis time) {
  std::unique_lock lock(state_->mutex);
  const Millis before = std::exchange(state_->forgone_until, time);
  if (time == before) return;
  const std::shared_ptr<const Catalog> catalog = state_->catalog;
  for (Metric* metric : catalog->metrics) metric->missing.remove({kStartOfTime, time});
  ++state_->revision;
  lock.unlock();
  // A repair that was under way at the last change may have left samples in what is now wanted again.
  for (const Metric* metric : catalog->metrics) rebuild(metric->name, {kStartOfTime, std::max(time, before)});
}

void Store::distrust_stream_since(Millis time) {
  const std::lock_guard lock(state_->mutex);
  state_->apply({.lost_from = std::min(time, state_->stream.settled_until())});
  state_->stream.interrupt();
}

void Store::set_delays(const Delays& delays) {
  const std::lock_guard lock(state_->mutex);
  state_->completeness.set_delays(delays);
}

void Store::note_queue_start(Millis time) {
  const std::lock_guard lock(state_->mutex);
  state_->queue_started_at = time;
  if (time <= state_->options.clock() - Completeness::kLongestBackdating) return;
  for (Metric* metric : state_->catalog->metrics) metric->arrivals.queue_starts.extend_to(time);
}

Millis Store::queue_started_at() const {
  const std::lock_guard lock(state_->mutex);
  return state_->queue_started_at;
}

void Store::expect_retries() {
  const std::lock_guard lock(state_->mutex);
  state_->completeness.expect_retries(state_->options.clock());
}

std::map<std::string, Millis> Store::backdatings() const {
  const std::lock_guard lock(state_->mutex);
  return state_->completeness.backdatings(state_->options.clock());
}

void Store::restore_backdatings(const std::map<std::string, Millis>& lengths) {
  const std::lock_guard lock(state_->mutex);
  for (const auto& [metric, length] : lengths)
    state_->completeness.note_backdating(metric, length, state_->options.clock());
}

void Store::forget_series_keys() {
  const std::lock_guard no_writes(state_->keys.mutex);
  state_->keys.clear();
}

void Store::set_unfaithful_metrics(const std::map<std::string, std::string>& reasons) {
  const std::lock_guard lock(state_->mutex);
  state_->unfaithful_metrics = reasons;
  for (Metric* metric : state_->catalog->metrics) {
    const auto found = reasons.find(metric->name);
    metric->exclusion.unfaithful_for = found != reasons.end() ? found->second : "";
    if (metric->exclusion.applies()) state_->exclude(*metric);
  }
  ++state_->revision;
}

void Store::note_native_histograms(std::string_view metric) {
  const std::lock_guard lock(state_->mutex);
  if (Metric* found = state_->catalog->find(metric)) {
    found->exclusion.has_native_histograms = true;
    state_->exclude(*found);
  }
}

StoreStatus Store::status() const {
  const std::lock_guard lock(state_->mutex);
  const StreamTracker& stream = state_->stream;
  StoreStatus status;
  if (stream.has_begun()) status.watermark = stream.watermark();
  if (stream.position().front > kStartOfTime) status.stream_time = stream.position().front;
  // While backfill polls in place of a stream, its newest stretch is always on the way.
  const Millis overdue =
      stream.is_live() ? kEndOfTime : stream.watermark() - 2 * StreamTracker::kPollInterval;
  for (const Metric* metric : state_->catalog->metrics) {
    status.series += metric->series.size();
    status.index_bytes += metric->series.memory_bytes();
    status.sample_bytes += static_cast<std::size_t>(metric->sample_bytes);
    status.pane_bytes += static_cast<std::size_t>(metric->pane_bytes);
    if (metric->missing.overlaps({kStartOfTime, overdue}))
      status.missing_length += metric->missing.total_length();
  }
  for (const auto& table : state_->catalog->tables) status.table_bytes += table->bytes;
  status.tables = state_->catalog->tables.size();
  status.is_settled = status.missing_length == 0 && state_->kept_revision == state_->revision &&
                      stream.watermark() - state_->kept_watermark <= state_->options.ingest.tail_limit;
  return status;
}

void Store::for_each_series(const std::function<void(const Labels&)>& visit) const {
  const std::shared_ptr<const Catalog> catalog = state_->current_catalog();
  for (const Metric* metric : catalog->metrics) {
    const Selection selection = metric->series.all();
    for (const Series* series : selection.series) visit(series->labels);
  }
}

std::vector<MetricStatus> Store::metric_statuses() const {
  const std::shared_ptr<const Catalog> catalog = state_->current_catalog();
  std::vector<MetricStatus> statuses;
  for (const Metric* metric : catalog->metrics) {
    const Millis interval = metric->series.typical_interval();
    const std::lock_guard lock(state_->mutex);
    statuses.push_back({.name = metric->name,
                        .series = metric->series.size(),
                        .bytes = metric->memory_bytes(),
                        .scrape_interval = interval,
                        .samples = state_->covered(*metric),
                        .panes = metric->panes.empty() ? TimeSet() : metric->panes.front().built,
                        .missing = metric->missing,
                        .complete_until = state_->complete_until(*metric, state_->options.clock()),
                        .excluded_for = metric->exclusion.reason()});
  }
  return statuses;
}

}  // namespace sketchcar
