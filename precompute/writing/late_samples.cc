#include "precompute/writing/late_samples.h"

#include "precompute/chunks/sample_runs.h"

namespace sketchcar {
namespace {

void read_stored(Catalog& catalog, const HeadSeries& series, TimeRange range, SampleBuffer& out) {
  const Metric& metric = *series.head->metric;
  if (range.first > metric.stored_until) return;
  std::unique_lock lock(catalog.mutex);
  const std::vector<Part> parts = metric.parts_in(range);
  lock.unlock();
  const SeriesId id = series.head->id_of(series);
  for (const Part& part : parts) {
    if (part.layer.get() == series.head) continue;
    std::optional<std::uint32_t> number;
    part.layer->with_index([&](const SeriesIndex& index) { number = index.find(id); });
    if (!number) continue;
    const std::size_t second = out.size();
    for (const TimeRange visible : part.visible.ranges()) part.layer->read(*number, visible, out);
    join_runs(out, 0, second);
  }
}

}  // namespace

Insertion insert_samples(Catalog& catalog, HeadSeries& series, SampleSpan samples) {
  Insertion insertion;
  if (samples.empty()) return insertion;
  const TimeRange range{samples.times.front(), samples.times.back()};
  SampleBuffer held;
  read_stored(catalog, series, range, held);

  const std::lock_guard lock(series.lock);
  const std::size_t stored = held.size();
  series.samples.read(range, held);
  join_runs(held, 0, stored);
  SampleBuffer fresh;
  for (std::size_t i = 0, known = 0; i < samples.size(); ++i) {
    while (known < held.size() && held.times()[known] < samples.times[i]) ++known;
    if (known == held.size() || held.times()[known] != samples.times[i]) {
      fresh.push_back(samples[i]);
      insertion.growth.span.extend_to(samples.times[i]);
    } else if (std::bit_cast<std::uint64_t>(held.values()[known]) !=
               std::bit_cast<std::uint64_t>(samples.values[i])) {
      ++insertion.conflicts;
    }
  }
  const std::size_t bytes = series.samples.memory_bytes();
  series.samples.insert(fresh.span());
  insertion.growth.samples = fresh.size();
  insertion.growth.longest = series.samples.size();
  insertion.growth.bytes = series.samples.memory_bytes() - bytes;
  return insertion;
}

bool has_sample_at(Catalog& catalog, const HeadSeries& series, Millis time) {
  SampleBuffer held;
  read_stored(catalog, series, {time, time}, held);
  const std::lock_guard lock(series.lock);
  return held.size() > 0 || (time <= series.samples.newest() && series.samples.has_sample({time, time}));
}

void note_growth(Catalog& catalog, MetricHead& head, const LayerSize& growth) {
  head.size.add(growth);
  catalog.head_bytes += growth.bytes;
}

MetricHead& open_head(Metric& metric) {
  if (!metric.head) metric.head = std::make_shared<MetricHead>(&metric);
  return *metric.head;
}

}  // namespace sketchcar
