// Rows straight from samples.

#include <mutex>

#include "precompute/reading/row_reader.h"
#include "precompute/reading/tail_reader.h"

namespace sketchcar {
namespace {

bool read_samples(const Series& series, const TailReader* tail, TimeRange range, SampleBuffer& out) {
  return tail != nullptr ? tail->read(series, range, out) : series.samples.read(range, out);
}

class SampleReader final : public RowReader {
 public:
  SampleReader(const SeriesRead& request, Millis interval, const TailReader* tail)
      : request_(request), tail_(tail) {
    const Windows& windows = request.windows;
    if (windows.ends.step <= windows.length + interval * Millis{Chunk::kSamplesPerSeek}) {
      ranges_.push_back(windows.span());
      return;
    }
    for (std::size_t step = 0; step < windows.ends.count; ++step) ranges_.push_back(windows.at(step));
  }

  void prefetch(const Series& series) const override {
    const std::lock_guard lock(series.lock);
    series.samples.prefetch_from(needed(series, 0).first);
  }

  bool read(const Series& series, EstimateRow& row) override {
    samples_.clear();
    bool may_be_stale = false;
    {
      const std::lock_guard lock(series.lock);
      for (std::size_t i = 0; i < ranges_.size(); ++i)
        may_be_stale |= read_samples(series, tail_, needed(series, i), samples_);
    }
    if (may_be_stale && !request_.function.reads_stale_markers) drop_stale_markers(samples_);
    if (samples_.size() > 0) request_.function.over_samples(samples_.span(), request_.windows, row.values());
    return true;
  }

 private:
  /// An instant selector looks far back, but only for the last sample. Requires the series' lock.
  TimeRange needed(const Series& series, std::size_t index) const {
    TimeRange range = ranges_[index];
    if (!request_.function.reads_stale_markers) return range;
    const Millis end = request_.windows.ends.at(index);
    const Millis held_end = tail_ != nullptr ? std::min(end, tail_->complete_until()) : end;
    range.first = std::max(range.first, series.samples.run_start_at(held_end));
    return range;
  }

  const SeriesRead& request_;
  const TailReader* const tail_;
  std::vector<TimeRange> ranges_;  // One for each window, where many samples lie between them.
  SampleBuffer samples_;
};

}  // namespace

void PaneRead::prefetch(const Series& series) const {
  constexpr std::size_t kMostPieces = 16;
  const auto fetch = [&](const Piece& piece) {
    if (piece.kind == Piece::Kind::kSamples) {
      series.samples.prefetch_from(piece.range.first);
    } else if (piece.kind != Piece::Kind::kNothing) {
      series.panes.prefetch(layout, piece.level, piece.index);
    }
  };
  const std::lock_guard lock(series.lock);
  fetch(cover.windows.front().head);
  fetch(cover.windows.front().tail);
  for (const Piece& piece : std::span(cover.pieces).first(std::min(kMostPieces, cover.pieces.size())))
    fetch(piece);
}

SampleSpan PaneRead::samples_of(const Series& series, const Piece& piece, SampleBuffer& scratch) const {
  if (piece.kind == Piece::Kind::kCut) {
    const std::optional<std::size_t> row = slivers->series.find(series.labels);
    return row ? slivers->samples[*row].span().within(piece.range) : SampleSpan();
  }
  scratch.clear();
  read_samples(series, tail, piece.range, scratch);
  return scratch.span();
}

std::unique_ptr<RowReader> make_sample_reader(const SeriesRead& request, Millis interval,
                                              const TailReader* tail) {
  return std::make_unique<SampleReader>(request, interval, tail);
}

}  // namespace sketchcar
