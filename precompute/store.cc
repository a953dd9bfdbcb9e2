#include "precompute/store.h"

#include <utility>

#include "precompute/catalog/status.h"
#include "precompute/maintenance/compaction.h"
#include "precompute/maintenance/cutting.h"
#include "precompute/maintenance/maintenance.h"
#include "precompute/maintenance/preloading.h"
#include "precompute/maintenance/replan.h"
#include "precompute/query_shape.h"
#include "precompute/reading/label_search.h"
#include "precompute/reading/newest.h"
#include "precompute/reading/store_source.h"
#include "precompute/writing/ingest.h"
#include "precompute/writing/repair.h"
#include "promql/parser/printer.h"

namespace sketchcar {

Store::Store(StoreOptions options, const Plan& plan, const Dialect& dialect)
    : catalog_(std::make_unique<Catalog>(std::move(options))),
      repairs_(std::make_unique<Repairs>(*catalog_)) {
  replan(plan, dialect);
}

Store::~Store() = default;

void Store::replan(const Plan& plan, const Dialect& dialect) { sketchcar::replan(*catalog_, plan, dialect); }
Status Store::make_room() { return sketchcar::make_room(*catalog_); }
WriteOutcome Store::write(const WriteBatch& batch) { return ingest(*catalog_, batch); }
bool Store::maintain() { return sketchcar::maintain(*catalog_); }
bool Store::compact() { return sketchcar::compact(*catalog_); }
std::size_t Store::preload() const { return sketchcar::preload(*catalog_); }

std::vector<std::string> Store::take_troubles() {
  const std::lock_guard lock(catalog_->mutex);
  auto troubles = std::exchange(catalog_->troubles, {});
  return {troubles.begin(), troubles.end()};
}

std::size_t Store::disk_bytes() const { return catalog_->blocks.bytes(); }

void Store::set_disk_room(std::size_t bytes, bool may_evict) {
  catalog_->disk_room = bytes;
  catalog_->may_evict = may_evict;
}

std::unique_ptr<Source> Store::source(const Dialect& dialect, const Tail* tail) const {
  return std::make_unique<StoreSource>(*catalog_, dialect, StoreSource::Cuts::kTry, tail);
}

Result<LookUpResult> Store::look_up(const LookUp& asked, Allowance& allowance) const {
  return search_labels(*catalog_, asked, allowance);
}

Status Store::check_answered(const Selector& selector) const {
  Status status;
  const std::lock_guard lock(catalog_->mutex);
  catalog_->for_each_matching(selector, [&](std::string_view name, const Metric& metric) {
    if (status.ok() && !metric.exclusion.is_answered) status = metric.why_excluded(name);
  });
  return status;
}

void Store::note_asked(const Selector& selector, TimeRange range, Millis reach) {
  const Millis now = catalog_->options.clock();
  const std::lock_guard lock(catalog_->mutex);
  catalog_->note_asked(selector, range, reach, now);
}

AccuracyTarget Store::target_for(const Expr& expr) const {
  const std::shared_ptr<const PlanInForce> plan = catalog_->current_plan();
  if (plan->targets_by_text.empty()) return plan->default_target;
  const auto planned = plan->targets_by_text.find(to_promql(expr));
  if (planned != plan->targets_by_text.end()) return planned->second;
  const auto alike = plan->targets_by_shape.find(query_shape(expr));
  return alike != plan->targets_by_shape.end() ? alike->second : plan->default_target;
}

std::map<std::string, Millis, std::less<>> Store::complete_until(const Selector& selector) const {
  const Millis now = catalog_->options.clock();
  std::map<std::string, Millis, std::less<>> times;
  const std::lock_guard lock(catalog_->mutex);
  catalog_->for_each_matching(selector, [&](std::string_view name, const Metric& metric) {
    times.emplace(name, catalog_->usable_until(metric, now));
  });
  return times;
}

Millis Store::complete_until() const {
  const Millis now = catalog_->options.clock();
  const std::lock_guard lock(catalog_->mutex);
  return catalog_->complete_until(now);
}

Millis Store::stream_time() const {
  const std::lock_guard lock(catalog_->mutex);
  return catalog_->stream.position().front;
}

StreamProgress Store::progress() const {
  const std::lock_guard no_writes(catalog_->writes);  // One that is under way has not moved `highest` yet.
  const std::lock_guard lock(catalog_->mutex);
  const StreamTracker& stream = catalog_->stream;
  if (!stream.has_begun()) return {};
  return {stream.watermark(), std::max(stream.watermark(), stream.position().highest),
          stream.answerable_until(), stream.settled_until(), catalog_->batches + catalog_->repairs};
}

PastChanges Store::take_changes(Millis until) {
  const std::lock_guard lock(catalog_->mutex);
  catalog_->changes_noted_until = until;
  return std::exchange(catalog_->changes, {});
}

std::size_t Store::count_series(const Selector& selector, TimeRange range) const {
  std::size_t count = 0;
  for (const MetricParts& metric : catalog_->parts_for(selector, range)) {
    std::size_t most = 0;
    for (const Part& part : metric.parts)
      part.layer->with_index(
          [&](const SeriesIndex& index) { most = std::max(most, index.select(selector).size()); });
    count += most;
  }
  return count;
}

bool Store::visit_newest(const Selector& selector, TimeRange range,
                         const std::function<bool(const Labels&, SampleSpan)>& visit) const {
  return sketchcar::visit_newest(*catalog_, selector, range, visit);
}

std::optional<Repair> Store::begin_repair(const RepairLimits& limits) { return repairs_->begin(limits); }
Status Store::fill(const Labels& labels, SampleSpan samples) { return repairs_->fill(labels, samples); }
void Store::fill_names(const std::vector<std::string>& names) { repairs_->fill_names(names); }
Status Store::finish_repair(bool is_complete) { return repairs_->finish(is_complete); }

void Store::note_oldest_upstream(Millis time) {
  const std::lock_guard lock(catalog_->mutex);
  catalog_->oldest_upstream = time;
}

void Store::rebuild(const Selector& selector, TimeRange range) {
  const std::lock_guard no_writes(catalog_->writes);
  const std::lock_guard lock(catalog_->mutex);
  // What the stream has yet to bring is not in doubt.
  range.last =
      std::min(range.last, std::max(catalog_->stream.position().highest, catalog_->stream.watermark()));
  for (const std::string& name : selector.metric_names().value_or(std::vector<std::string>(1)))
    catalog_->note_change(name, range);
  std::vector<Metric*> metrics;
  catalog_->for_each_matching(selector,
                              [&](std::string_view, Metric& metric) { metrics.push_back(&metric); });
  catalog_->discard(metrics, range);
}

void Store::clear() {
  const std::lock_guard no_writes(catalog_->writes);
  const std::lock_guard lock(catalog_->mutex);
  std::vector<Metric*> metrics;
  for (const auto& [name, metric] : catalog_->metrics) metrics.push_back(metric.get());
  catalog_->discard(metrics, kAllTime);
  for (Metric* metric : metrics) catalog_->resume(*metric);
}

void Store::forgo_until(Millis time) {
  std::unique_lock lock(catalog_->mutex);
  const Millis before = std::exchange(catalog_->forgone_until, time);
  if (time == before) return;
  for (const auto& [name, metric] : catalog_->metrics) metric->missing.remove({kStartOfTime, time});
  ++catalog_->revision;
  lock.unlock();
  // A repair that was under way at the last change may have left samples in what is now wanted again.
  rebuild({}, {kStartOfTime, std::max(time, before)});
}

void Store::distrust_stream_since(Millis time) {
  const std::lock_guard lock(catalog_->mutex);
  catalog_->apply({.lost_from = std::min(time, catalog_->stream.settled_until())});
  catalog_->stream.interrupt();
}

void Store::note_lost_requests() {
  const std::lock_guard lock(catalog_->mutex);
  catalog_->apply({.lost_from = catalog_->stream.settled_until()});
  catalog_->stream.note_lost_requests();
}

void Store::set_delays(const Delays& delays) {
  const std::lock_guard lock(catalog_->mutex);
  catalog_->completeness.set_delays(delays);
}

void Store::note_queue_start(Millis time) {
  const std::lock_guard lock(catalog_->mutex);
  catalog_->queue_started_at = time;
  catalog_->doubt_streamed_histograms(time);
  if (time <= catalog_->options.clock() - Completeness::kLongestBackdating) return;
  for (const auto& [name, metric] : catalog_->metrics) {
    metric->arrivals.queue_starts.extend_to(time);
    metric->arrivals.roll_called_at = kStartOfTime;
  }
}

void Store::note_steady(const SteadySeries& steady) {
  const std::lock_guard lock(catalog_->mutex);
  catalog_->completeness.note_steady(steady);
}

Millis Store::queue_started_at() const {
  const std::lock_guard lock(catalog_->mutex);
  return catalog_->queue_started_at;
}

void Store::expect_retries() {
  const std::lock_guard lock(catalog_->mutex);
  catalog_->completeness.expect_retries(catalog_->options.clock());
}

std::map<std::string, Millis> Store::backdatings() const {
  const std::lock_guard lock(catalog_->mutex);
  return catalog_->completeness.backdatings(catalog_->options.clock());
}

void Store::restore_backdatings(const std::map<std::string, Millis>& lengths) {
  const std::lock_guard lock(catalog_->mutex);
  for (const auto& [metric, length] : lengths)
    catalog_->completeness.note_backdating(metric, length, catalog_->options.clock());
}

void Store::forget_series_keys() {
  const std::lock_guard no_writes(catalog_->writes);
  catalog_->keys.remove_if([](const HeadSeries&) { return true; });
}

void Store::exclude(ExclusionCause cause, Exclusions::Rule rule) {
  const std::lock_guard no_writes(catalog_->writes);
  const std::lock_guard lock(catalog_->mutex);
  catalog_->exclusions.set_rule(cause, std::move(rule));
  catalog_->judge_all();
}

bool Store::may_miss_histograms() const {
  const std::lock_guard lock(catalog_->mutex);
  return catalog_->stream.is_live() && catalog_->histograms_streamed_since == kEndOfTime;
}

void Store::note_unsent_histograms() {
  const std::lock_guard lock(catalog_->mutex);
  catalog_->note_unsent_histograms(catalog_->options.clock());
}

void Store::note_upstream_metric(std::string_view name) {
  const std::lock_guard lock(catalog_->mutex);
  Metric* const metric = name.empty() ? nullptr : catalog_->find_or_add(name);
  if (metric != nullptr && !metric->head && metric->samples.empty()) catalog_->lose(*metric, kAllTime);
}

StoreStatus Store::status() const { return status_of(*catalog_); }
std::vector<MetricStatus> Store::metric_statuses() const { return statuses_of_metrics(*catalog_); }

void Store::for_each_series(const std::function<void(const Labels&)>& visit) const {
  for (MetricParts& metric : catalog_->parts_for({}, kAllTime)) {
    const Selection selection(metric.name, std::move(metric.parts), without_components({}), {},
                              Reading::kLabels);
    for (std::size_t series = 0; series < selection.size(); ++series) visit(selection.labels(series));
  }
}

}  // namespace sketchcar
