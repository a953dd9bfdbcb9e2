#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "precompute/panes/pane_layout.h"
#include "precompute/sketches/ddsketch.h"

namespace sketchcar {

/// A view of consecutive panes of one series at one level. Panes outside it are empty.
///
/// Layout: the index of the first pane (i64), their number (u32) and the size of their sketches (u32); a
/// record for each; then, if the layout has sketches, where each one ends (u32) and the packed sketches.
class PaneRun {
 public:
  /// Takes one run off the front of `bytes`. Gives nothing if they are too few.
  static std::optional<PaneRun> take(std::string_view& bytes, const PaneLayout& layout, std::size_t level);

  /// Whether the other methods are safe, and their sketches too. Takes time for each pane.
  bool is_well_formed() const;

  std::int64_t first() const { return first_; }
  std::int64_t end() const { return first_ + count_; }
  /// Returns false, and leaves `pane` alone, where the pane is not stored and so is empty.
  bool read(std::int64_t index, Pane& pane) const {
    if (index < first_ || index >= end()) return false;
    layout_->unpack(records_ + static_cast<std::size_t>(index - first_) * layout_->record_bytes(),
                    index * length_, pane);
    return true;
  }
  std::string_view sketch(std::int64_t index) const;

 private:
  std::uint32_t sketch_end(std::int64_t index) const;

  const PaneLayout* layout_ = nullptr;
  Millis length_ = 0;
  std::int64_t first_ = 0;
  std::uint32_t count_ = 0;
  const char* records_ = nullptr;
  const char* sketch_ends_ = nullptr;
  std::string_view sketches_;
};

/// Makes one series' runs at every level, finest first, from its finest panes. Meant to be reused.
class PaneEncoder {
 public:
  /// `layout` must outlive this.
  explicit PaneEncoder(const PaneLayout& layout);

  // What these are given must follow all that came before.
  void add(std::int64_t index, const Pane& pane, std::string_view sketch) { add(0, index, pane, sketch); }
  /// Requires all the samples of each pane that they touch.
  void add(SampleSpan samples);

  /// How many of the finest panes the run spans so far.
  std::size_t size() const { return levels_.front().count; }
  /// Puts the runs in `out`, and starts afresh.
  void finish(std::string& out);

 private:
  struct Level {
    std::int64_t first = 0;
    std::uint32_t count = 0;
    std::string records;
    std::vector<std::uint32_t> sketch_ends;
    std::string sketches;
    // The pane that is being put together from the level below.
    std::optional<std::int64_t> open_index;
    Pane open;
    std::optional<DDSketch> open_sketch;
  };

  void add(std::size_t level, std::int64_t index, const Pane& pane, std::string_view sketch);
  void close(std::size_t level);

  const PaneLayout& layout_;
  std::vector<Level> levels_;
};

}  // namespace sketchcar
