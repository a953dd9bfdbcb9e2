#include "precompute/maintenance/limits.h"

#include <algorithm>

#include "precompute/blocks/section.h"

namespace sketchcar {
namespace {

constexpr std::size_t kMegabyte = 1 << 20;
constexpr Millis kEvictionPause = 15 * kMinute;

/// Requires Catalog::mutex.
void pause(Catalog& catalog, Metric& metric, std::string reason) {
  constexpr Millis kFirstPause = 5 * kMinute;
  constexpr int kMostDoublings = 6;
  const Millis now = catalog.options.clock();
  metric.pause = {now + (kFirstPause << std::min(metric.pause.count, kMostDoublings)), metric.interest(now),
                  metric.pause.count + 1};
  catalog.exclude(metric, ExclusionCause::kLimit, std::move(reason));
}

/// Pauses metrics, those in least demand and of those the largest first, until the rest add up to `room`.
/// Requires Catalog::mutex.
void pause_beyond(Catalog& catalog, std::size_t LayerSize::* measure, std::size_t room,
                  std::string_view limit) {
  const Millis now = catalog.options.clock();
  std::vector<Metric*> streamed;
  std::size_t total = 0;
  for (const auto& [name, metric] : catalog.metrics) {
    if (!metric->head || !metric->takes_samples) continue;
    streamed.push_back(metric.get());
    total += metric->head->size.*measure;
  }
  if (total <= room) return;
  const auto size_of = [measure](const Metric* metric) { return metric->head->size.*measure; };
  std::ranges::sort(streamed, {}, [&](const Metric* metric) {
    return std::tuple(size_of(metric) <= room, metric->interest(now), SIZE_MAX - size_of(metric));
  });
  for (auto next = streamed.begin(); total > room; ++next) {
    total -= size_of(*next);
    pause(catalog, **next, fmt::format("its {} series do not fit in {}", (*next)->head->size.series, limit));
  }
}

void end_pauses(Catalog& catalog) {
  const Millis now = catalog.options.clock();
  bool has_ended = false;
  {
    const std::lock_guard lock(catalog.mutex);
    for (const auto& [name, metric] : catalog.metrics) {
      Pause& pause = metric->pause;
      if (pause.until == kStartOfTime ||
          pause.lasts(now, name.empty() ? Interest::kNone : metric->interest(now)))
        continue;
      pause.until = kStartOfTime;
      catalog.exclusions.remove(ExclusionCause::kLimit, metric->name);
      has_ended = true;
    }
  }
  if (!has_ended) return;
  const std::lock_guard no_writes(catalog.writes);
  const std::lock_guard lock(catalog.mutex);
  catalog.judge_all();
}

/// The optimizer plans for half of the memory, so this is for where the data has outgrown its statistics.
void enforce_table_limit(Catalog& catalog) {
  const std::shared_ptr<const PlanInForce> plan = catalog.current_plan();
  std::size_t total = 0;
  for (const auto& table : plan->tables) total += table->bytes;
  catalog.table_bytes = total;
  if (total <= catalog.options.memory_limit_bytes / 8 * 5) return;
  Table& largest =
      **std::ranges::max_element(plan->tables, {}, [](const auto& table) { return table->bytes.load(); });
  const std::lock_guard lock(catalog.mutex);
  largest.progress = {.failed = TimeSet(kAllTime)};
  catalog.note_trouble(fmt::format("a table is given up, as it does not fit in storage.memory_limit: {}",
                                   table_identity(largest.plan)));
  ++catalog.revision;
}

// Fetching stops well below what eviction leaves, so that nothing is fetched only to be evicted again.
void enforce_disk_limit(Catalog& catalog) {
  struct Holding {
    Interest interest;
    Millis last;
    Metric* metric;
    double bytes;
  };
  const auto room = static_cast<double>(catalog.disk_room);
  const Millis now = catalog.options.clock();
  const std::lock_guard lock(catalog.mutex);
  std::vector<Holding> holdings;
  double total = 0;
  for (const auto& [name, metric] : catalog.metrics) {
    if (static_cast<double>(catalog.blocks.bytes()) < room / 2) break;
    for (const std::vector<Part>* parts : {&metric->samples, &metric->panes}) {
      for (const Part& part : *parts) {
        if (BlockSection::of(part) == nullptr) continue;
        holdings.push_back({metric->interest(now), part.span().last, metric.get(),
                            static_cast<double>(part.layer->size.bytes) * part.live_share});
        total += holdings.back().bytes;
      }
    }
  }
  std::ranges::sort(holdings, {},
                    [](const Holding& holding) { return std::pair(holding.interest, holding.last); });
  const bool evicts = catalog.may_evict && total > 0.85 * room;
  std::optional<Interest> least_fetched = Interest::kNone;
  for (const Holding& holding : holdings) {
    if (total < 0.7 * room) break;
    least_fetched = holding.interest == Interest::kNow
                        ? std::nullopt
                        : std::optional(Interest{static_cast<int>(holding.interest) + 1});
    if (evicts && total > 0.8 * room) {
      Metric& metric = *holding.metric;
      metric.evicted_until = std::max(metric.evicted_until, holding.last);
      metric.eviction = {now + kEvictionPause, holding.interest};
      catalog.release(metric, {kStartOfTime, holding.last});
      if (metric.layout) catalog.hide(metric.panes, metric.layout->outer(0, {kStartOfTime, holding.last}));
    }
    total -= holding.bytes;
  }
  if (std::exchange(catalog.least_fetched, least_fetched) != least_fetched || evicts) ++catalog.revision;
}

}  // namespace

std::size_t head_budget(const Catalog& catalog) {
  constexpr std::size_t kMost = 3072 * kMegabyte;  // A head's index has offsets of 32 bits.
  // Writing a head into a block may take as much again.
  const std::size_t eighth = catalog.options.memory_limit_bytes / 8;
  return std::min(3 * eighth - std::min(catalog.table_bytes.load(), eighth), kMost);
}

std::size_t SectionLimits::bytes_for(std::size_t series_count) const {
  return std::min(std::max(128 * kMegabyte, 2048 * series_count), disk_bytes);
}

SectionLimits section_limits(const Catalog& catalog) {
  const std::size_t memory = catalog.options.memory_limit_bytes;
  const std::size_t disk = catalog.disk_room / 16;
  return {.series = memory / 6 / WorkingMemory::kBytesPerSeries,
          .longest = std::clamp<std::size_t>(memory / 512, 1 << 14, 1 << 20),
          .fetched_bytes = std::min({memory / 8, 128 * kMegabyte, disk}),
          .disk_bytes = disk};
}

void pause_for_memory(Catalog& catalog) {
  constexpr std::size_t kLeastSamplesPerSeries = 8;
  const std::lock_guard lock(catalog.mutex);
  LayerSize total;
  for (const auto& [name, metric] : catalog.metrics) {
    if (metric->head) total.add(metric->head->size);
  }
  if (total.samples < kLeastSamplesPerSeries * total.series)
    pause_beyond(catalog, &LayerSize::bytes, head_budget(catalog) / 2, "storage.memory_limit");
}

void pause_for_names(Catalog& catalog) {
  if (catalog.others->takes_samples)
    pause(catalog, *catalog.others, "no more metric names fit in storage.memory_limit");
}

void enforce_limits(Catalog& catalog) {
  end_pauses(catalog);
  {
    const std::size_t limit = catalog.options.max_series;
    const std::lock_guard lock(catalog.mutex);
    pause_beyond(catalog, &LayerSize::series, limit, fmt::format("limits.max_series, which is {}", limit));
  }
  enforce_table_limit(catalog);
  enforce_disk_limit(catalog);
}

}  // namespace sketchcar
