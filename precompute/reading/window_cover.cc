#include "precompute/reading/window_cover.h"

#include <algorithm>

namespace sketchcar {
namespace {

class CoverBuilder {
 public:
  explicit CoverBuilder(const Coverage& coverage) : coverage_(coverage), layout_(*coverage.layout) {}

  std::optional<WindowCover> build(const Windows& windows) {
    for (std::size_t step = 0; step < windows.ends.count; ++step) {
      if (const TimeRange middle = layout_.inner(0, windows.at(step)); !middle.empty()) {
        boundaries_.push_back(middle.first);
        boundaries_.push_back(middle.last + 1);
      }
    }
    std::sort(boundaries_.begin(), boundaries_.end());
    boundaries_.erase(std::unique(boundaries_.begin(), boundaries_.end()), boundaries_.end());
    for (std::size_t step = 0; step < windows.ends.count; ++step) {
      if (!add_window(windows.at(step))) return std::nullopt;
    }
    return std::move(cover_);
  }

 private:
  std::size_t boundary_at(Millis time) const {
    return static_cast<std::size_t>(std::ranges::lower_bound(boundaries_, time) - boundaries_.begin());
  }

  bool add_window(TimeRange range) {
    const TimeRange middle = layout_.inner(0, range);
    const TimeRange head{range.first, std::min(range.last, middle.first - 1)};
    const TimeRange tail{std::max(middle.last, head.last) + 1, range.last};
    WindowCover::Window& window = cover_.windows.emplace_back();
    window.first_segment = window.end_segment = cover_.segments();
    if (!choose_edge(head, window.head) || !choose_edge(tail, window.tail)) return false;
    if (middle.empty()) return true;

    window.first_segment = boundary_at(middle.first);
    window.end_segment = boundary_at(middle.last + 1);
    for (std::size_t next = cover_.segments(); next < window.end_segment; ++next) {
      const bool is_between_windows = next < window.first_segment;
      if (!is_between_windows && !add_pieces({boundaries_[next], boundaries_[next + 1] - 1})) return false;
      cover_.segment_starts.push_back(cover_.pieces.size());
    }
    return true;
  }

  bool choose_edge(TimeRange range, Piece& piece) {
    if (range.empty()) return true;
    const std::int64_t index = layout_.index_of(0, range.first);
    const bool has_pane = coverage_.panes[0].contains(range);
    // Prometheus 2 reaches one millisecond into the pane before, which that pane's last sample settles.
    const bool is_last_instant = range.first == layout_.span_of(0, index).last;
    if (coverage_.samples.contains(range) && !(has_pane && is_last_instant)) {
      piece = {.kind = Piece::Kind::kSamples, .range = range};
      ++cover_.sample_pieces;
      cover_.sample_length += range.length();
      return true;
    }
    piece = {.kind = Piece::Kind::kCut, .index = index, .range = range};
    if (!is_last_instant) cover_.cuts.add(range);
    return has_pane;
  }

  bool add_pieces(TimeRange segment) {
    for (Millis at = segment.first; at <= segment.last; at = cover_.pieces.back().range.last + 1) {
      if (!add_pane({at, segment.last}) && !add_samples(layout_.span_of(0, layout_.index_of(0, at))))
        return false;
    }
    return true;
  }

  /// Takes the longest pane that starts `rest`.
  bool add_pane(TimeRange rest) {
    for (auto level = static_cast<std::uint32_t>(layout_.levels()); level-- > 0;) {
      const std::int64_t index = layout_.index_of(level, rest.first);
      const TimeRange span = layout_.span_of(level, index);
      if (span.first == rest.first && span.last <= rest.last && coverage_.panes[level].contains(span)) {
        cover_.pieces.push_back({Piece::Kind::kPane, level, index, span});
        ++cover_.panes;
        return true;
      }
    }
    return false;
  }

  bool add_samples(TimeRange range) {
    if (!coverage_.samples.contains(range)) return false;
    cover_.sample_length += range.length();
    if (cover_.pieces.size() > cover_.segment_starts.back() &&
        cover_.pieces.back().kind == Piece::Kind::kSamples) {
      cover_.pieces.back().range.last = range.last;
    } else {
      cover_.pieces.push_back({.kind = Piece::Kind::kSamples, .range = range});
      ++cover_.sample_pieces;
    }
    return true;
  }

  const Coverage& coverage_;
  const PaneLayout& layout_;
  std::vector<Millis> boundaries_;
  WindowCover cover_;
};

}  // namespace

bool Coverage::has_samples_for(const Windows& windows) const {
  if (samples.contains(windows.span())) return true;
  for (std::size_t step = 0; step < windows.ends.count; ++step) {
    if (!samples.contains(windows.at(step))) return false;
  }
  return true;
}

std::optional<WindowCover> WindowCover::create(const Windows& windows, const Coverage& coverage) {
  return CoverBuilder(coverage).build(windows);
}

}  // namespace sketchcar
