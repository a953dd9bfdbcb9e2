#pragma once

#include <memory>

#include "precompute/index/selection.h"
#include "precompute/panes/pane_run.h"
#include "precompute/reading/window_cover.h"
#include "precompute/sketches/estimate_row.h"
#include "promql/eval/source.h"

namespace sketchcar {

/// Computes one function over one run of windows, for the series of a Selection. It keeps scratch space,
/// so each thread needs its own.
class RowReader {
 public:
  virtual ~RowReader() = default;
  /// Fills the rows of the series from `first` on. Returns how many came before one that cannot be had at the
  /// precision asked for.
  virtual std::size_t read(std::size_t first, std::span<EstimateRow> rows) = 0;
};

/// A reader whose series share no work.
class SingleRowReader : public RowReader {
 public:
  std::size_t read(std::size_t first, std::span<EstimateRow> rows) override;

 private:
  /// `row` is absent throughout. Returns false where it cannot be had.
  virtual bool read_row(std::size_t series, EstimateRow& row) = 0;
};

/// What the readers of a cover work from. All of it must outlive them.
struct CoverRead {
  const SeriesRead& request;
  const Selection& selection;  ///< Its first parts are those of panes that `cover` names.
  const WindowCover& cover;
  const PaneLayout* layout;  ///< Null if the cover has no panes.
  Precision precision;
};

/// The panes of one series at a time.
class SeriesPanes {
 public:
  explicit SeriesPanes(const CoverRead& read) : selection_(read.selection), layout_(read.layout) {}

  void open(std::size_t series);
  // As those of PaneRun.
  bool read(const CoverPiece& piece, Pane& pane) const { return run_of(piece).read(piece.index, pane); }
  std::string_view sketch(const CoverPiece& piece) const { return run_of(piece).sketch(piece.index); }

 private:
  const PaneRun& run_of(const CoverPiece& piece) const {
    return runs_[piece.part * layout_->levels() + piece.level];
  }

  const Selection& selection_;
  const PaneLayout* const layout_;
  std::vector<PaneRun> runs_;  // By part, and then by level.
};

/// `interval` is the spacing of a typical series' samples.
std::unique_ptr<RowReader> make_sample_reader(const SeriesRead& request, const Selection& selection,
                                              Millis interval);
/// Requires a function that has from_summary, and panes with its parts.
std::unique_ptr<RowReader> make_summary_reader(const CoverRead& read);
/// Requires quantile_over_time, and a layout with sketches.
std::unique_ptr<RowReader> make_sketch_reader(const CoverRead& read);

/// About how many samples a sample reader holds at once.
std::size_t samples_held_by_reader(const Windows& windows, Millis interval);

}  // namespace sketchcar
