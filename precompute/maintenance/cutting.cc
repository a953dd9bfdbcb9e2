#include "precompute/maintenance/cutting.h"

#include <algorithm>

#include "precompute/blocks/section.h"
#include "precompute/maintenance/limits.h"
#include "precompute/maintenance/rewrite.h"

namespace sketchcar {
namespace {

using MetricList = std::vector<std::shared_ptr<Metric>>;

constexpr std::size_t kWorthABlock = 1 << 20;

/// A head is read one sample after another, and a late sample has all of its series written again.
bool is_long(const LayerSize& head, std::size_t factor = 1) {
  constexpr std::size_t kWorthASection = 4000;
  return factor * head.samples >= kHeadSamplesPerSeries * head.series + kWorthASection ||
         head.longest > 2 * kWorthASection;
}

Status write_closed_heads(Catalog& catalog) {
  std::vector<Rewrite> rewrites;
  std::uint64_t closings = 0;
  {
    const std::lock_guard lock(catalog.mutex);
    closings = catalog.closings;
    for (const auto& [name, metric] : catalog.metrics) {
      Rewrite one{metric};
      std::ranges::copy_if(metric->samples, std::back_inserter(one.sources),
                           [](const Part& part) { return BlockSection::of(part) == nullptr; });
      if (!one.sources.empty()) rewrites.push_back(std::move(one));
    }
  }
  const Status status = rewrite(catalog, rewrites);
  rewrites.clear();
  catalog.free_removed();

  const std::lock_guard lock(catalog.mutex);
  std::size_t bytes = 0;
  for (const auto& [name, metric] : catalog.metrics) {
    bytes += metric->head ? metric->head->size.bytes : 0;
    for (const Part& part : metric->samples)
      bytes += BlockSection::of(part) == nullptr ? part.layer->size.bytes : 0;
  }
  catalog.head_bytes = bytes;
  if (status.ok()) catalog.written_closings = closings;
  return status;
}

/// A closed head and the one that follows it are both in memory for a while, so they go a few at a time.
Status cut(Catalog& catalog, const MetricList& metrics) {
  const std::size_t most_bytes = head_budget(catalog) / 4;
  auto next = metrics.begin();
  do {
    {
      const std::lock_guard no_writes(catalog.writes);
      const std::lock_guard lock(catalog.mutex);
      std::vector<Metric*> group;
      for (std::size_t bytes = 0; next != metrics.end() && bytes <= most_bytes; ++next) {
        group.push_back(next->get());
        bytes += (*next)->head ? (*next)->head->size.bytes : 0;
      }
      catalog.close_heads(group);
    }
    RETURN_IF_ERROR(write_closed_heads(catalog));
  } while (next != metrics.end());
  return {};
}

Status cut_for_memory(Catalog& catalog) {
  RETURN_IF_ERROR(write_closed_heads(catalog));
  if (catalog.options.has_upstream) pause_for_memory(catalog);
  return cut(catalog, catalog.all_metrics());
}

}  // namespace

Status cut_due_heads(Catalog& catalog) {
  const std::lock_guard only_one(catalog.cutting);
  if (catalog.head_bytes > head_budget(catalog) / 4 * 3) return cut_for_memory(catalog);
  MetricList due;
  bool is_any_due = false;
  std::size_t sample_count = 0;
  {
    const std::lock_guard lock(catalog.mutex);
    is_any_due = catalog.written_closings != catalog.closings;
    for (const auto& [name, metric] : catalog.metrics) {
      if (!metric->head) continue;
      sample_count += metric->head->size.samples;
      is_any_due |= is_long(metric->head->size) || !metric->takes_samples;
      // Those that are halfway there share the block, unless they are worth one of their own.
      const std::size_t factor = metric->head->size.bytes < kWorthABlock ? 2 : 1;
      if (is_long(metric->head->size, factor) || !metric->takes_samples) due.push_back(metric);
    }
  }
  // One block must stay a small part of the disk.
  if (sample_count > catalog.disk_room / 64) return cut(catalog, catalog.all_metrics());
  return is_any_due ? cut(catalog, due) : Status();
}

Status cut_all_heads(Catalog& catalog) {
  const std::lock_guard only_one(catalog.cutting);
  return cut(catalog, catalog.all_metrics());
}

Status make_room(Catalog& catalog) {
  if (!catalog.may_evict && catalog.blocks.bytes() > catalog.disk_room) {
    return Error{ErrorCode::kUnavailable,
                 "the data has reached its share of the disk; free some space, or set storage.disk_limit"};
  }
  if (catalog.head_bytes <= head_budget(catalog)) return {};
  const std::lock_guard only_one(catalog.cutting);
  return catalog.head_bytes <= head_budget(catalog) ? Status() : cut_for_memory(catalog);
}

}  // namespace sketchcar
