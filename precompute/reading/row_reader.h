#pragma once

#include <memory>

#include "precompute/reading/window_cover.h"
#include "precompute/series/series.h"
#include "precompute/sketches/estimate_row.h"
#include "precompute/tables/row_index.h"
#include "promql/eval/source.h"

namespace sketchcar {

class TailReader;

/// Computes one function over one run of windows, a series at a time. It keeps scratch space, so each thread
/// needs its own.
class RowReader {
 public:
  virtual ~RowReader() = default;
  /// Starts to bring what read() needs into the cache. Takes the series' lock.
  virtual void prefetch(const Series& series) const = 0;
  /// Takes the series' lock. Returns false where the row cannot be had at the precision asked for.
  virtual bool read(const Series& series, EstimateRow& row) = 0;
};

/// Samples that Prometheus supplied for the cut panes of a cover.
struct Slivers {
  RowIndex series;
  std::vector<SampleBuffer> samples;  ///< By row of `series`.
};

/// What the readers of panes work from. All of it must outlive them.
struct PaneRead {
  const SeriesRead& request;
  const PaneLayout& layout;
  const WindowCover& cover;
  Precision precision;
  const Slivers* slivers = nullptr;
  const TailReader* tail = nullptr;

  /// Whether `piece` is read as samples, held or fetched.
  bool has_samples(const Piece& piece) const {
    return piece.kind == Piece::Kind::kSamples ||
           (piece.kind == Piece::Kind::kCut && slivers != nullptr && cover.cuts.contains(piece.range));
  }
  /// For the first window.
  void prefetch(const Series& series) const;
  /// Requires has_samples(piece) and the series' lock. The result may be a view of `scratch`.
  SampleSpan samples_of(const Series& series, const Piece& piece, SampleBuffer& scratch) const;
};

/// `interval` is the spacing of a typical series' samples. `tail` may be null.
std::unique_ptr<RowReader> make_sample_reader(const SeriesRead& request, Millis interval,
                                              const TailReader* tail);
/// Requires a function that has from_summary, and a layout with its parts.
std::unique_ptr<RowReader> make_summary_reader(const PaneRead& read);
/// Requires quantile_over_time, and a layout with sketches.
std::unique_ptr<RowReader> make_sketch_reader(const PaneRead& read);

}  // namespace sketchcar
