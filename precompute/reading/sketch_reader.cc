// quantile_over_time from the sketches of panes. The window slides by adding and subtracting them.

#include "precompute/panes/cut_pane.h"
#include "precompute/reading/row_reader.h"

namespace sketchcar {
namespace {

class SketchReader final : public SingleRowReader {
 public:
  explicit SketchReader(const CoverRead& read) : read_(read), sketch_(read.layout->plan().sketch_alpha) {}

  bool read_row(std::size_t series, EstimateRow& row) override {
    panes_.open(series);
    from_ = to_ = 0;
    const std::vector<WindowCover::Window>& windows = read_.cover.windows;
    for (std::size_t step = 0; step < windows.size(); ++step) {
      const WindowCover::Window& window = windows[step];
      slide_to(series, window);
      const std::uint64_t unknown =
          change(series, window.head, Direction::kAdd) + change(series, window.tail, Direction::kAdd);
      const double phi = read_.request.windows.parameter[step];
      if (unknown > 0) {
        const std::optional<Estimate> estimate = bound_cut_quantile(sketch_, unknown, phi);
        if (!estimate) return false;
        row.set(step, *estimate);
      } else if (sketch_.count() > 0) {
        row.set(step, sketch_.quantile(phi));
      }
      if (step + 1 < windows.size() && windows[step + 1].first_segment < to_) {
        change(series, window.head, Direction::kRemove);
        change(series, window.tail, Direction::kRemove);
      }
    }
    return true;
  }

 private:
  void slide_to(std::size_t series, const WindowCover::Window& window) {
    if (window.first_segment >= to_) {
      sketch_.clear();
      from_ = to_ = window.first_segment;
    }
    for (; from_ < window.first_segment; ++from_) {
      for (const CoverPiece& piece : read_.cover.segment(from_)) change(series, piece, Direction::kRemove);
    }
    for (; to_ < window.end_segment; ++to_) {
      for (const CoverPiece& piece : read_.cover.segment(to_)) change(series, piece, Direction::kAdd);
    }
  }

  /// Returns how many samples may or may not lie in the piece, and were left out.
  std::uint64_t change(std::size_t series, const CoverPiece& piece, Direction direction) {
    if (piece.kind == CoverPiece::Kind::kNothing) return 0;
    if (piece.kind == CoverPiece::Kind::kSamples) {
      samples_.clear();
      read_.selection.read(series, piece.range, samples_);
      change(samples_.span().values, direction);
      return 0;
    }
    Share share = Share::kAll;
    if (piece.kind == CoverPiece::Kind::kCut) {
      if (!panes_.read(piece, pane_)) return 0;
      share = share_of(pane_.summary, read_.layout->plan().parts, read_.layout->span_of(0, piece.index),
                       piece.range, read_.request.function);
    }
    if (share == Share::kAll) {
      const std::string_view packed = panes_.sketch(piece);
      direction == Direction::kAdd ? sketch_.add_packed(packed) : sketch_.remove_packed(packed);
    }
    if (share == Share::kLast || share == Share::kLastTwo) change({&pane_.summary.last.value, 1}, direction);
    if (share == Share::kLastTwo) change({&pane_.summary.previous.value, 1}, direction);
    return share == Share::kUnknown ? pane_.summary.count : 0;
  }

  void change(std::span<const double> values, Direction direction) {
    direction == Direction::kAdd ? sketch_.add(values) : sketch_.remove(values);
  }

  const CoverRead read_;
  SeriesPanes panes_{read_};
  DDSketch sketch_;  // Of the segments from from_ up to to_.
  std::size_t from_ = 0;
  std::size_t to_ = 0;
  SampleBuffer samples_;
  Pane pane_;
};

}  // namespace

std::unique_ptr<RowReader> make_sketch_reader(const CoverRead& read) {
  return std::make_unique<SketchReader>(read);
}

}  // namespace sketchcar
