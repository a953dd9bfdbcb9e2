#include "precompute/reading/window_cover.h"

#include <algorithm>

namespace sketchcar {
namespace {

void sort_distinct(std::vector<Millis>& times) {
  std::ranges::sort(times);
  times.erase(std::unique(times.begin(), times.end()), times.end());
}

std::size_t index_in(const std::vector<Millis>& times, Millis time) {
  return static_cast<std::size_t>(std::ranges::lower_bound(times, time) - times.begin());
}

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
    sort_distinct(boundaries_);
    for (std::size_t step = 0; step < windows.ends.count; ++step) {
      if (!add_window(windows.at(step))) return std::nullopt;
    }
    return std::move(cover_);
  }

 private:
  bool add_window(TimeRange range) {
    const TimeRange middle = layout_.inner(0, range);
    const TimeRange head{range.first, std::min(range.last, middle.first - 1)};
    const TimeRange tail{std::max(middle.last, head.last) + 1, range.last};
    WindowCover::Window& window = cover_.windows.emplace_back();
    window.first_segment = window.end_segment = cover_.segments();
    if (!choose_edge(head, window.head) || !choose_edge(tail, window.tail)) return false;
    if (middle.empty()) return true;

    window.first_segment = index_in(boundaries_, middle.first);
    window.end_segment = index_in(boundaries_, middle.last + 1);
    for (std::size_t next = cover_.segments(); next < window.end_segment; ++next) {
      const bool is_between_windows = next < window.first_segment;
      if (!is_between_windows && !add_pieces({boundaries_[next], boundaries_[next + 1] - 1})) return false;
      cover_.segment_starts.push_back(cover_.pieces.size());
    }
    return true;
  }

  bool choose_edge(TimeRange range, CoverPiece& piece) {
    if (range.empty()) return true;
    const std::int64_t index = layout_.index_of(0, range.first);
    const std::optional<std::uint32_t> part = coverage_.part_with(range);
    // Prometheus 2 reaches one millisecond into the pane before, which that pane's last sample settles.
    const bool is_last_instant = range.first == layout_.span_of(0, index).last;
    if (coverage_.samples.contains(range) && !(part && is_last_instant)) {
      piece = {.kind = CoverPiece::Kind::kSamples, .range = range};
      ++cover_.sample_pieces;
      cover_.sample_length += range.length();
      return true;
    }
    piece = {.kind = CoverPiece::Kind::kCut, .part = part.value_or(0), .index = index, .range = range};
    return part.has_value();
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
      if (span.first != rest.first || span.last > rest.last) continue;
      if (const std::optional<std::uint32_t> part = coverage_.part_with(span)) {
        cover_.pieces.push_back({CoverPiece::Kind::kPane, *part, level, index, span});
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
        cover_.pieces.back().kind == CoverPiece::Kind::kSamples) {
      cover_.pieces.back().range.last = range.last;
    } else {
      cover_.pieces.push_back({.kind = CoverPiece::Kind::kSamples, .range = range});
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

std::optional<std::uint32_t> Coverage::part_with(TimeRange span) const {
  const auto found =
      std::ranges::find_if(panes, [span](const Part& part) { return part.visible.contains(span); });
  return found != panes.end() ? std::optional(static_cast<std::uint32_t>(found - panes.begin()))
                              : std::nullopt;
}

std::optional<WindowCover> WindowCover::of_panes(const Windows& windows, const Coverage& coverage) {
  return CoverBuilder(coverage).build(windows);
}

WindowCover WindowCover::of_samples(const Windows& windows) {
  std::vector<Millis> boundaries;
  for (std::size_t step = 0; step < windows.ends.count; ++step)
    boundaries.insert(boundaries.end(), {windows.at(step).first, windows.at(step).last + 1});
  sort_distinct(boundaries);
  WindowCover cover;
  for (std::size_t step = 0; step < windows.ends.count; ++step) {
    const Window& window =
        cover.windows.emplace_back(Window{.first_segment = index_in(boundaries, windows.at(step).first),
                                          .end_segment = index_in(boundaries, windows.at(step).last + 1)});
    for (std::size_t next = cover.segments(); next < window.end_segment; ++next) {
      if (next >= window.first_segment)
        cover.pieces.push_back(
            {.kind = CoverPiece::Kind::kSamples, .range = {boundaries[next], boundaries[next + 1] - 1}});
      cover.segment_starts.push_back(cover.pieces.size());
    }
  }
  return cover;
}

}  // namespace sketchcar
