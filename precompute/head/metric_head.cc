#include "precompute/head/metric_head.h"

#include <algorithm>
#include <mutex>
#include <shared_mutex>

namespace sketchcar {
namespace {

std::size_t page_of(std::uint32_t number) {
  return static_cast<std::size_t>(std::bit_width((number + 1) / 2));
}

}  // namespace

MetricHead::~MetricHead() {
  for (std::uint32_t number = 0; number < count_; ++number) std::destroy_at(&at(number));
  for (std::size_t page = 0; page < pages_.size() && pages_[page] != nullptr; ++page)
    std::allocator<HeadSeries>().deallocate(pages_[page], std::size_t{1} << page);
}

HeadSeries& MetricHead::at(std::uint32_t number) const {
  return pages_[page_of(number)][number + 1 - std::bit_floor(number + 1)];
}

HeadSeries& MetricHead::find_or_add(const Labels& labels, LayerSize& growth) {
  const SeriesId id = SeriesId::of(labels);
  const std::lock_guard lock(mutex_);
  if (const std::optional<std::uint32_t> known = index_.find(id)) return at(*known);
  const std::size_t index_bytes = index_.memory_bytes();
  const std::uint32_t number = index_.add(id, labels);
  if (const std::size_t page = page_of(number); pages_[page] == nullptr)
    pages_[page] = std::allocator<HeadSeries>().allocate(std::size_t{1} << page);
  HeadSeries& series = *std::construct_at(&at(number));
  series.head = this;
  series.number = number;
  ++count_;
  ++growth.series;
  growth.bytes += sizeof series + index_.memory_bytes() - index_bytes + (number == 0 ? sizeof *this : 0);
  return series;
}

SeriesId MetricHead::id_of(const HeadSeries& series) const {
  const std::shared_lock lock(mutex_);
  return index_.id(series.number);
}

Labels MetricHead::labels_of(const HeadSeries& series) const {
  const std::shared_lock lock(mutex_);
  return index_.labels({}, series.number);
}

void MetricHead::with_index(absl::FunctionRef<void(const SeriesIndex&)> use) const {
  const std::shared_lock lock(mutex_);
  use(index_);
}

bool MetricHead::read(std::uint32_t series, TimeRange range, SampleBuffer& out) const {
  const HeadSeries& held = at(series);
  const std::lock_guard lock(held.lock);
  return held.samples.read(range, out);
}

void MetricHead::prefetch(std::span<const std::uint32_t> series, TimeRange range, Reading /*of*/) const {
  for (const std::uint32_t one : series) __builtin_prefetch(&at(one), 1);
  for (const std::uint32_t one : series) at(one).samples.prefetch_since(range.first);
}

bool MetricHead::has_sample(std::uint32_t series, TimeRange range) const {
  const HeadSeries& held = at(series);
  const std::lock_guard lock(held.lock);
  return held.samples.has_sample(range);
}

Millis MetricHead::interval() const {
  constexpr std::size_t kLooks = 7;
  const std::size_t count = count_;
  std::array<Millis, kLooks> intervals{};
  for (std::size_t look = 0; look < kLooks && count > 0; ++look) {
    const HeadSeries& series = at(static_cast<std::uint32_t>(look * count / kLooks));
    const std::lock_guard lock(series.lock);
    intervals[look] = series.samples.last_interval();
  }
  std::ranges::sort(intervals);
  const auto unknown = static_cast<std::size_t>(std::ranges::count(intervals, 0));
  return intervals[(unknown + kLooks - 1) / 2];
}

}  // namespace sketchcar
