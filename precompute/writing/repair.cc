#include "precompute/writing/repair.h"

#include <shared_mutex>

#include "precompute/blocks/block_builder.h"
#include "precompute/maintenance/cutting.h"
#include "precompute/maintenance/limits.h"
#include "precompute/writing/late_samples.h"
#include "precompute/writing/repair_choice.h"

namespace sketchcar {

std::optional<Repair> Repairs::begin(const RepairLimits& limits) {
  constexpr std::uint64_t kRepairsPerOlderOne = 4;
  const std::lock_guard lock(catalog_.mutex);
  // Near the limit, maintenance has to weigh what is held before more is fetched.
  const bool must_wait =
      catalog_.blocks.bytes() > catalog_.disk_room / 2 && catalog_.weighed_revision < finished_revision_;
  if (repair_ || must_wait) return std::nullopt;
  const std::optional<RepairChoice> choice =
      choose_repair(catalog_, limits, (begun_ + 1) % kRepairsPerOlderOne == 0);
  if (!choice) return std::nullopt;
  ++begun_;
  repair_ = choice->repair;
  range_ = choice->repair.range;
  is_recent_ = choice->is_recent;
  if (!choice->repair.metrics.empty()) {
    for (Metric* metric : choice->metrics) claim(*metric);
    return repair_;
  }
  // A metric whose name is not listed has no samples there.
  for (const auto& [name, metric] : catalog_.metrics) {
    if (metric->takes_samples) claim(*metric);
  }
  return repair_;
}

// Prometheus has whatever it has sent so far, so what it answers takes the place of that.
void Repairs::claim(Metric& metric) {
  const Millis until =
      catalog_.is_polled(metric) ? catalog_.fetchable_until(metric, catalog_.options.clock()) : kEndOfTime;
  metric.repairing = TimeSet(range_.clipped({kStartOfTime, until})).without(metric.held);
  for (const TimeRange range : metric.repairing.ranges()) catalog_.hide(metric.samples, range);
  Fetched& fetched = fetched_[metric.name];
  fetched.metric = metric.shared_from_this();
  // The hole of a pause may hold the series that caused it, and in the head they would cause another.
  fetched.joins_head = is_recent_ && !(metric.pause.count > 0 && catalog_.stream.is_live());
}

void Repairs::fill_names(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    const std::lock_guard lock(catalog_.mutex);
    if (name.empty()) continue;
    Metric* const metric = catalog_.find_or_add(name);
    metric != nullptr ? metric->repairing.remove(kAllTime) : pause_for_names(catalog_);
    if (metric == nullptr) catalog_.others->repairing = {};
  }
}

Status Repairs::fill(const Labels& labels, SampleSpan samples) {
  const auto found = fetched_.find(labels.metric_name());
  if (found == fetched_.end() || !found->second.metric->takes_samples || samples.empty()) return {};
  Fetched& fetched = found->second;
  fetched.samples += samples.size();
  if (!fetched.has_histograms && is_component(labels)) {
    fetched.has_histograms = true;
    const std::lock_guard lock(catalog_.mutex);
    catalog_.note_histograms(*fetched.metric);
  }
  if (fetched.joins_head) {
    RETURN_IF_ERROR(make_room(catalog_));
    fill_head(*fetched.metric, labels, samples);
    return {};
  }
  if (!fetched.head) fetched.head = std::make_shared<MetricHead>(fetched.metric.get());
  LayerSize growth{.samples = samples.size(), .span = {samples.times.front(), samples.times.back()}};
  OpenChunk& chunk = fetched.head->find_or_add(labels, growth).samples;
  const std::size_t bytes = chunk.memory_bytes();
  chunk.insert(samples);
  growth.bytes += chunk.memory_bytes() - bytes;
  fetched.head->size.add(growth);
  unwritten_bytes_ += growth.bytes;
  catalog_.working_bytes += growth.bytes;
  const SectionLimits limits = section_limits(catalog_);
  return unwritten_bytes_ > limits.fetched_bytes || chunk.size() > limits.longest / 2 ? write_block()
                                                                                      : Status();
}

void Repairs::fill_head(Metric& metric, const Labels& labels, SampleSpan samples) {
  const std::shared_lock heads_stay_open(catalog_.writes);
  std::unique_lock lock(catalog_.mutex);
  MetricHead& head = open_head(metric);
  lock.unlock();
  LayerSize growth;
  HeadSeries& series = head.find_or_add(labels, growth);
  growth.add(insert_samples(catalog_, series, samples).growth);

  lock.lock();
  note_growth(catalog_, head, growth);
  const TimeRange changed = growth.span;
  if (changed.empty()) return;
  // Where samples were given up, those that come back are no news. Where they were thought complete, they
  // are.
  metric.arrivals.newest = std::max(metric.arrivals.newest, changed.last);
  if (!catalog_.stream.is_live() && metric.held.contains({changed.first, changed.first})) {
    const Millis now = catalog_.options.clock();
    catalog_.completeness.note_backdating(metric.name, now - changed.first, now);
  }
  const TimeSet surprising = metric.held.clipped(changed);
  for (const TimeRange range : surprising.ranges()) catalog_.invalidate(metric, range);
}

Status Repairs::write_block() {
  if (unwritten_bytes_ == 0) return {};
  if (catalog_.blocks.bytes() > catalog_.disk_room)
    return Error{ErrorCode::kTooLarge, "storage.disk_limit is reached"};
  BlockBuilder block(catalog_.blocks);
  std::vector<Fetched*> owners;
  for (auto& [name, fetched] : fetched_) {
    if (!fetched.head) continue;
    block.add_copy(Selection(name, {{std::exchange(fetched.head, nullptr), TimeSet(kAllTime)}}, {}), nullptr);
    owners.push_back(&fetched);
  }
  catalog_.working_bytes -= std::exchange(unwritten_bytes_, 0);
  ASSIGN_OR_RETURN(const BlockBuilder::Layers sections, block.finish());
  for (std::size_t i = 0; i < sections.size(); ++i) owners[i]->sections.push_back(sections[i]);
  return {};
}

void Repairs::publish(Fetched& fetched) {
  Metric& metric = *fetched.metric;
  for (const auto& section : fetched.sections) {
    catalog_.add_part(metric, metric.samples, {section, metric.repairing.clipped(section->size.span)});
    metric.arrivals.newest = std::max(metric.arrivals.newest, section->size.span.last);
  }
  metric.held.add(metric.repairing);
  metric.missing.remove(metric.repairing);
  // A stretch shorter than a scrape interval says nothing about density.
  if (repair_->metrics.empty() || range_.length() < kMinute) return;
  const Millis length = range_.clipped({catalog_.oldest_upstream.value_or(0), kEndOfTime}).length();
  const double density =
      static_cast<double>(fetched.samples) / static_cast<double>(std::max(length, kMinute));
  Fetching& fetching = metric.fetching;
  fetching.peak_density = std::max(fetching.peak_density, density);
  // A poll must not end the run of stretches that goes back through history.
  if (is_recent_ && !fetching.last_range.empty()) return;
  fetching.last_range = range_;
  fetching.last_density = density;
}

Status Repairs::finish(bool is_complete) {
  Status written = is_complete ? write_block() : Status();
  catalog_.working_bytes -= std::exchange(unwritten_bytes_, 0);
  auto all = std::exchange(fetched_, {});
  const std::lock_guard lock(catalog_.mutex);
  for (auto& [name, fetched] : all) {
    if (is_complete && written.ok()) publish(fetched);
    fetched.metric->repairing = {};
  }
  repair_.reset();
  if (!is_complete || !written.ok()) return written;
  finished_revision_ = ++catalog_.revision;
  if (!is_recent_) ++catalog_.stored_revision;
  ++catalog_.repairs;
  return {};
}

}  // namespace sketchcar
