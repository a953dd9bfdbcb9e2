#pragma once

#include <optional>
#include <vector>

#include "precompute/index/layer.h"
#include "precompute/panes/pane_layout.h"
#include "promql/functions/window_function.h"

namespace sketchcar {

/// Which times one metric covered at one moment.
struct Coverage {
  TimeSet samples;
  std::shared_ptr<const PaneLayout> layout;  ///< Null without panes.
  std::vector<Part> panes;

  bool has_samples_for(const Windows& windows) const;
  /// Which of `panes` has the pane that spans `span`.
  std::optional<std::uint32_t> part_with(TimeRange span) const;
};

/// A stretch of time and the form in which it is read.
struct CoverPiece {
  enum class Kind {
    kNothing,
    kPane,
    kSamples,
    kCut,  ///< Part of a finest pane.
  };
  Kind kind = Kind::kNothing;
  std::uint32_t part = 0;  ///< Of Coverage::panes.
  std::uint32_t level = 0;
  std::int64_t index = 0;
  TimeRange range;
};

/// How a run of windows is put together from panes and samples; the same for every series of a metric.
/// The middles of all windows are cut into segments, so that overlapping windows share work.
struct WindowCover {
  struct Window {
    CoverPiece head;
    std::size_t first_segment = 0;
    std::size_t end_segment = 0;
    CoverPiece tail;
  };

  /// Nothing where some window is not covered. Requires a layout.
  static std::optional<WindowCover> of_panes(const Windows& windows, const Coverage& coverage);
  /// For reading from the summaries of chunks.
  static WindowCover of_samples(const Windows& windows);

  std::size_t segments() const { return segment_starts.size() - 1; }
  std::span<const CoverPiece> segment(std::size_t index) const {
    return std::span(pieces).subspan(segment_starts[index],
                                     segment_starts[index + 1] - segment_starts[index]);
  }

  std::vector<Window> windows;
  std::vector<CoverPiece> pieces;
  std::vector<std::size_t> segment_starts{0};  ///< Into `pieces`, and then its size.

  // What one series' read costs.
  std::size_t panes = 0;
  std::size_t sample_pieces = 0;
  Millis sample_length = 0;
};

}  // namespace sketchcar
