#include "precompute/panes/pane_run.h"

#include <algorithm>

namespace sketchcar {
namespace {

/// Doubling would waste up to half of what panes take, so storage grows by an eighth, or by
/// up to a quarter while it is small.
template <typename Container>
void reserve_gently(Container& items, std::size_t extra) {
  const std::size_t needed = items.size() + extra;
  if (needed <= items.capacity()) return;
  Container larger;
  // Only what is appended to is likely to be appended to again.
  larger.reserve(items.empty() ? needed : needed + std::max(needed / 8, std::min(needed / 4, extra)));
  larger.assign(items.begin(), items.end());
  items.swap(larger);
}

}  // namespace

std::size_t PaneRun::memory_bytes() const {
  return records.capacity() + sketches.capacity() + sketch_ends.capacity() * sizeof(std::uint32_t);
}

void PaneRun::restart(std::int64_t index) {
  first = index;
  count = 0;
  records.clear();
  sketches.clear();
  sketch_ends.clear();
}

void PaneRun::pad_to(const PaneLayout& layout, std::int64_t index) {
  if (count == 0) first = index;
  count = static_cast<std::size_t>(index - first);
  records.resize(count * layout.record_bytes());
  if (layout.has_sketches()) sketch_ends.resize(count, sketch_ends.empty() ? 0 : sketch_ends.back());
}

void PaneRun::push(const PaneLayout& layout, std::size_t level, std::int64_t index, const Pane& pane) {
  pad_to(layout, index);
  layout.pack(pane, index * layout.length(level), records);
  if (layout.has_sketches()) sketch_ends.push_back(static_cast<std::uint32_t>(sketches.size()));
  ++count;
}

void PaneRun::append(const PaneLayout& layout, const PaneRun& other, std::int64_t from, std::int64_t to) {
  from = std::max(from, other.first);
  to = std::min(to, other.end());
  if (from >= to) return;
  pad_to(layout, from);
  const auto begin = static_cast<std::size_t>(from - other.first);
  const auto length = static_cast<std::size_t>(to - from);
  reserve_gently(records, length * layout.record_bytes());
  records.append(other.records, begin * layout.record_bytes(), length * layout.record_bytes());
  count += length;
  if (!layout.has_sketches()) return;

  const std::uint32_t source = begin == 0 ? 0 : other.sketch_ends[begin - 1];
  const std::uint32_t bytes = other.sketch_ends[begin + length - 1] - source;
  const auto target = static_cast<std::uint32_t>(sketches.size());
  reserve_gently(sketches, bytes);
  reserve_gently(sketch_ends, length);
  sketches.append(other.sketches, source, bytes);
  for (std::size_t i = begin; i < begin + length; ++i) {
    sketch_ends.push_back(other.sketch_ends[i] - source + target);
  }
}

void PaneRun::replace(const PaneLayout& layout, std::int64_t from, std::int64_t to, const PaneRun& fresh) {
  if (count == 0 || from >= end()) {
    append(layout, fresh, from, to);
    return;
  }
  if (fresh.count == 0 && to <= first) return;
  PaneRun result;
  result.append(layout, *this, first, from);
  result.append(layout, fresh, from, to);
  result.append(layout, *this, to, end());
  result.records.shrink_to_fit();
  result.sketches.shrink_to_fit();
  result.sketch_ends.shrink_to_fit();
  std::swap(*this, result);
}

PaneRun& PaneStack::edit(const PaneLayout& layout, std::size_t level) {
  if (layout_id_ != layout.id()) {
    levels_ = std::vector<PaneRun>(layout.levels());
    layout_id_ = layout.id();
  }
  return levels_[level];
}

void PaneStack::retain(const PaneLayout* layout, Millis time) {
  bool holds_any = false;
  for (std::size_t level = 0; layout != nullptr && layout->id() == layout_id_ && level < levels_.size();
       ++level) {
    PaneRun& run = levels_[level];
    run.replace(*layout, run.first, std::max(run.first, layout->index_of(level, time)), PaneRun{});
    holds_any |= run.count > 0;
  }
  if (!holds_any) *this = PaneStack();
}

std::size_t PaneStack::memory_bytes() const {
  std::size_t bytes = levels_.capacity() * sizeof(PaneRun);
  for (const PaneRun& run : levels_) bytes += run.memory_bytes();
  return bytes;
}

}  // namespace sketchcar
