#include "precompute/upkeep/pane_builder.h"

#include <mutex>

#include "precompute/series/prefetch_run.h"

namespace sketchcar {

PaneBuilder::PaneBuilder(const PaneLayout& layout, std::size_t level, TimeRange range)
    : layout_(layout),
      level_(level),
      range_(range),
      from_(layout.index_of(level, range.first)),
      to_(layout.index_of(level, range.last) + 1) {
  if (layout.has_sketches()) sketch_.emplace(layout.plan().sketch_alpha);
}

std::ptrdiff_t PaneBuilder::build(std::span<Series* const> all) {
  std::ptrdiff_t growth = 0;
  for (std::size_t at = 0; at < all.size(); at += kSeriesPerRun) {
    const std::span<Series* const> run = all.subspan(at, std::min(kSeriesPerRun, all.size() - at));
    prefetch_run(run, [this](const Series& series) { prefetch(series); });
    for (Series* series : run) growth += build(*series);
  }
  return growth;
}

void PaneBuilder::prefetch(const Series& series) const {
  const std::lock_guard lock(series.lock);
  series.panes.prefetch(layout_, level_, from_ - 1);
  if (level_ == 0) {
    series.samples.prefetch_from(range_.first);
    return;
  }
  const std::int64_t first = layout_.index_of(level_ - 1, range_.first);
  for (std::int64_t child = first; child < first + 4; ++child)
    series.panes.prefetch(layout_, level_ - 1, child);
}

std::ptrdiff_t PaneBuilder::build(Series& series) {
  fresh_.restart(from_);
  std::unique_lock lock(series.lock);
  if (level_ == 0) {
    samples_.clear();
    series.samples.read(range_, samples_);
    lock.unlock();
    summarise(samples_.span());
    lock.lock();
  } else {
    roll_up(series.panes);
  }
  if (fresh_.count == 0 && series.panes.empty()) return 0;
  const std::size_t before = series.panes.memory_bytes();
  series.panes.edit(layout_, level_).replace(layout_, from_, to_, fresh_);
  return static_cast<std::ptrdiff_t>(series.panes.memory_bytes() - before);
}

void PaneBuilder::summarise(SampleSpan samples) {
  while (!samples.empty()) {
    const std::int64_t index = layout_.index_of(0, samples.times.front());
    const SampleSpan inside = samples.within(layout_.span_of(0, index));
    if (sketch_) sketch_->add(inside.values);
    finish_pane(index, {WindowSummary::of(inside, layout_.plan().parts), are_plain(inside.values)});
    samples = samples.slice(inside.size(), samples.size() - inside.size());
  }
}

void PaneBuilder::roll_up(const PaneStack& panes) {
  const std::size_t finer = level_ - 1;
  const std::int64_t fan = layout_.length(level_) / layout_.length(finer);
  Pane part;
  for (std::int64_t index = from_; index < to_; ++index) {
    Pane whole;
    for (std::int64_t child = index * fan; child < (index + 1) * fan; ++child) {
      if (!panes.read(layout_, finer, child, part)) continue;
      whole.summary.append(part.summary, layout_.plan().parts);
      whole.is_plain &= part.is_plain;
      if (sketch_) sketch_->add_packed(panes.sketch(layout_, finer, child));
    }
    if (!whole.summary.empty()) finish_pane(index, whole);
  }
}

void PaneBuilder::finish_pane(std::int64_t index, const Pane& pane) {
  if (sketch_) {
    sketch_->pack(fresh_.sketches);
    sketch_->clear();
  }
  fresh_.push(layout_, level_, index, pane);
}

}  // namespace sketchcar
