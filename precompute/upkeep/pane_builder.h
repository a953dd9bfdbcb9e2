#pragma once

#include <optional>

#include "precompute/series/series.h"
#include "precompute/sketches/ddsketch.h"

namespace sketchcar {

/// Builds one level's panes over one stretch, a series at a time: the finest from samples, and the others
/// from the level below.
class PaneBuilder {
 public:
  /// Requires that `range` is whole panes of `level`.
  PaneBuilder(const PaneLayout& layout, std::size_t level, TimeRange range);

  /// Takes each series' lock. Returns by how much the memory of their panes grew.
  std::ptrdiff_t build(std::span<Series* const> all);
  std::ptrdiff_t build(Series& series);

 private:
  void prefetch(const Series& series) const;
  void summarise(SampleSpan samples);
  void roll_up(const PaneStack& panes);
  void finish_pane(std::int64_t index, const Pane& pane);

  const PaneLayout& layout_;
  std::size_t level_;
  TimeRange range_;
  std::int64_t from_;
  std::int64_t to_;
  std::optional<DDSketch> sketch_;
  SampleBuffer samples_;
  PaneRun fresh_;
};

}  // namespace sketchcar
