#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "precompute/encoding/prefetch.h"
#include "precompute/panes/pane_layout.h"

namespace sketchcar {

/// Consecutive panes of one series at one level. Panes outside it are empty.
struct PaneRun {
  std::int64_t first = 0;  ///< The index of the first pane.
  std::size_t count = 0;
  std::string records;
  /// Both are empty where the layout has no sketches. Otherwise each pane's packed sketch, and where it ends.
  std::string sketches;
  std::vector<std::uint32_t> sketch_ends;

  std::int64_t end() const { return first + static_cast<std::int64_t>(count); }
  bool has(std::int64_t index) const { return first <= index && index < end(); }
  std::string_view sketch(std::int64_t index) const {
    if (!has(index)) return {};
    const auto at = static_cast<std::size_t>(index - first);
    const std::uint32_t from = at == 0 ? 0 : sketch_ends[at - 1];
    return std::string_view(sketches).substr(from, sketch_ends[at] - from);
  }
  std::size_t memory_bytes() const;

  /// Empties it for reuse, keeping its memory.
  void restart(std::int64_t index);
  /// Adds pane `index`, which must not lie before end(), with empty panes up to it. Its sketch, if the layout
  /// has them, is whatever was appended to `sketches` since the last call.
  void push(const PaneLayout& layout, std::size_t level, std::int64_t index, const Pane& pane);
  /// Makes panes [from, to) those of `fresh`, which must lie within them.
  void replace(const PaneLayout& layout, std::int64_t from, std::int64_t to, const PaneRun& fresh);

 private:
  void pad_to(const PaneLayout& layout, std::int64_t index);
  void append(const PaneLayout& layout, const PaneRun& other, std::int64_t from, std::int64_t to);
};

/// One series' panes at every level.
class PaneStack {
 public:
  /// Null where nothing was built with this layout.
  const PaneRun* level(const PaneLayout& layout, std::size_t level) const {
    return layout_id_ == layout.id() ? &levels_[level] : nullptr;
  }
  /// Drops what was built with another layout.
  PaneRun& edit(const PaneLayout& layout, std::size_t level);

  /// Returns false, and leaves `pane` alone, where the pane is not stored and so is empty.
  bool read(const PaneLayout& layout, std::size_t level, std::int64_t index, Pane& pane) const {
    const PaneRun* run = this->level(layout, level);
    if (run == nullptr || !run->has(index)) return false;
    const std::size_t offset = static_cast<std::size_t>(index - run->first) * layout.record_bytes();
    layout.unpack(run->records.data() + offset, index * layout.length(level), pane);
    return true;
  }
  std::string_view sketch(const PaneLayout& layout, std::size_t level, std::int64_t index) const {
    const PaneRun* run = this->level(layout, level);
    return run == nullptr ? std::string_view() : run->sketch(index);
  }

  void prefetch_directory() const { prefetch_bytes(levels_.data(), levels_.size() * sizeof(PaneRun)); }
  void prefetch(const PaneLayout& layout, std::size_t level, std::int64_t index) const {
    const PaneRun* run = this->level(layout, level);
    if (run == nullptr || !run->has(index)) return;
    prefetch_bytes(run->records.data() + static_cast<std::size_t>(index - run->first) * layout.record_bytes(),
                   layout.record_bytes());
  }

  /// Keeps the panes of `layout`, which may be null, that end at or after `time`.
  void retain(const PaneLayout* layout, Millis time);
  bool empty() const { return levels_.empty(); }
  std::size_t memory_bytes() const;

 private:
  std::uint64_t layout_id_ = 0;
  std::vector<PaneRun> levels_;
};

}  // namespace sketchcar
