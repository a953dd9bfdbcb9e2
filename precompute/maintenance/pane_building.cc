#include "precompute/blocks/block_builder.h"
#include "precompute/maintenance/limits.h"
#include "precompute/maintenance/pass.h"

namespace sketchcar {
namespace {

/// Each stretch of panes is a section with an index of its own. Queries read the newer times from samples.
constexpr Millis kShortestStretch = 15 * kMinute;

Millis longest_stretch(const Catalog& catalog, const Metric& metric) {
  constexpr std::size_t kPanesPerStretch = 2'000'000;
  constexpr std::size_t kLeastPanesPerSeries = 16;
  const std::size_t longest = section_limits(catalog).longest / 4;
  const Millis length = metric.layout->length(0);
  const auto panes = static_cast<Millis>(
      std::clamp(kPanesPerStretch / (metric.series_count() + 1), kLeastPanesPerSeries, longest));
  const Millis interval = std::clamp<Millis>(metric.interval(), 1, kHour);
  return std::min(panes * length, ceil_to(static_cast<Millis>(longest) * interval, length));
}

/// Claims the newest stretch of whole panes that can be built now. Requires Catalog::mutex.
TimeRange claim_panes(const Catalog& catalog, const Pass& pass, Metric& metric) {
  if (!metric.plan || !metric.plan->panes || metric.has_histograms) return {};
  const PaneLayout& layout = *metric.layout;
  const TimeRange wanted{
      std::max(layout.outer(0, {pass.watermark - metric.plan->history, 0}).first, metric.evicted_until + 1),
      floor_to(pass.settled_until, kShortestStretch)};
  const TimeSet buildable = catalog.covered(metric).clipped(wanted).without(metric.pane_times());
  for (std::size_t index = buildable.ranges().size(); index-- > 0;) {
    TimeRange whole = layout.inner(0, buildable.ranges()[index]);
    if (whole.empty()) continue;
    whole.first = std::max(whole.first, whole.last - longest_stretch(catalog, metric) + 1);
    metric.claimed_panes = TimeSet(whole);
    return whole;
  }
  return {};
}

}  // namespace

Result<bool> build_panes(Catalog& catalog, const Pass& pass,
                         std::span<const std::shared_ptr<Metric>> metrics) {
  BlockBuilder block(catalog.blocks);
  std::vector<Metric*> built;
  for (const std::shared_ptr<Metric>& metric : metrics) {
    if (block.bytes() > section_limits(catalog).bytes_for(0) / 2) break;
    std::unique_lock lock(catalog.mutex);
    const TimeRange range = claim_panes(catalog, pass, *metric);
    if (range.empty()) continue;
    std::vector<Part> parts = metric->parts_in(range);
    lock.unlock();
    const Selection selection(metric->name, std::move(parts), {});
    const WorkingMemory memory(catalog,
                               selection.memory_bytes() + selection.size() * WorkingMemory::kBytesPerSeries);
    block.add_panes(selection, metric->layout, range);
    built.push_back(metric.get());
    lock.lock();
    if (!selection.check().ok()) metric->claimed_panes = {};
  }
  ASSIGN_OR_RETURN(const BlockBuilder::Layers sections, block.finish());
  const std::lock_guard lock(catalog.mutex);
  for (std::size_t i = 0; i < built.size(); ++i)
    catalog.add_part(*built[i], built[i]->panes, {sections[i], std::exchange(built[i]->claimed_panes, {})});
  return !built.empty();
}

}  // namespace sketchcar
