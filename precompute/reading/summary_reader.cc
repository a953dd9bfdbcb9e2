// Rows from the exact summaries of chunks and panes.

#include "precompute/panes/cut_pane.h"
#include "precompute/reading/row_reader.h"

namespace sketchcar {
namespace {

/// The summary of a run of segments that only moves forward, in constant amortised time: the two-stack
/// method.
class SlidingSummary {
 public:
  SlidingSummary(const std::vector<WindowSummary>& segments, SummaryParts parts)
      : segments_(segments), parts_(parts), suffixes_(segments.size()) {}

  void restart() { pivot_ = 0; }

  void append_to(WindowSummary& summary, std::size_t from, std::size_t to) {
    if (to - from <= 2) {
      for (; from < to; ++from) summary.append(segments_[from], parts_);
      return;
    }
    if (from >= pivot_) {
      pivot_ = reached_ = to;
      newer_ = {};
      for (std::size_t i = to; i-- > from;) {
        suffixes_[i] = segments_[i];
        if (i + 1 < to) suffixes_[i].append(suffixes_[i + 1], parts_);
      }
    }
    for (; reached_ < to; ++reached_) newer_.append(segments_[reached_], parts_);
    summary.append(suffixes_[from], parts_);
    summary.append(newer_, parts_);
  }

 private:
  const std::vector<WindowSummary>& segments_;
  SummaryParts parts_;
  std::vector<WindowSummary> suffixes_;  // Each sums up from its own segment to the pivot.
  WindowSummary newer_;                  // From the pivot up to reached_.
  std::size_t pivot_ = 0;
  std::size_t reached_ = 0;
};

class SummaryReader final : public SingleRowReader {
 public:
  explicit SummaryReader(const CoverRead& read)
      : read_(read),
        function_(read.request.function),
        parts_(function_.parts),
        segments_(read.cover.segments()),
        sliding_(segments_, parts_) {}

  std::size_t read(std::size_t first, std::span<EstimateRow> rows) override {
    if (read_.cover.panes == 0)
      read_.selection.prefetch(first, rows.size(), read_.request.windows.span(), Reading::kSummaries);
    return SingleRowReader::read(first, rows);
  }

  bool read_row(std::size_t series, EstimateRow& row) override {
    panes_.open(series);
    for (std::size_t i = 0; i < segments_.size(); ++i) {
      segments_[i] = {};
      for (const CoverPiece& piece : read_.cover.segment(i)) append(series, piece, segments_[i]);
    }
    sliding_.restart();
    for (std::size_t step = 0; step < read_.cover.windows.size(); ++step) {
      if (!read_window(series, step, row)) return false;
    }
    return true;
  }

 private:
  /// Returns false, and leaves the pane in `pane_`, for a cut whose share is unknown.
  bool append(std::size_t series, const CoverPiece& piece, WindowSummary& summary) {
    if (piece.kind == CoverPiece::Kind::kNothing) return true;
    if (piece.kind == CoverPiece::Kind::kSamples) {
      read_.selection.summarise(series, piece.range, parts_, summary, samples_);
      return true;
    }
    if (!panes_.read(piece, pane_)) return true;
    if (piece.kind == CoverPiece::Kind::kPane) {
      summary.append(pane_.summary, parts_);
      return true;
    }
    const Share share = share_of(pane_.summary, read_.layout->plan().parts,
                                 read_.layout->span_of(0, piece.index), piece.range, function_);
    if (share != Share::kUnknown) summary.append(summary_of(share, pane_.summary, parts_), parts_);
    return share != Share::kUnknown;
  }

  bool read_window(std::size_t series, std::size_t step, EstimateRow& row) {
    const WindowCover::Window& window = read_.cover.windows[step];
    WindowSummary certain;
    std::optional<Pane> head;
    if (!append(series, window.head, certain)) head = pane_;
    sliding_.append_to(certain, window.first_segment, window.end_segment);
    const bool knows_tail = append(series, window.tail, certain);
    if (!head && knows_tail) {
      const std::optional<double> value = function_.from_summary(certain, read_.request.windows, step);
      if (value) row.set(step, *value);
      return value.has_value();
    }

    CutWindow cut{.certain = certain};
    const auto widen = [&](const Pane& pane) {
      cut.widest.append(pane.summary, parts_);
      cut.is_plain &= pane.is_plain;
    };
    if (head) widen(*head);
    cut.widest.append(certain, parts_);
    if (!knows_tail) widen(pane_);
    const std::optional<Estimate> estimate = bound_cut_window(function_, cut, read_.request.windows, step);
    if (!estimate || (read_.precision == Precision::kExact && estimate->low < estimate->high)) return false;
    row.set(step, *estimate);
    return true;
  }

  const CoverRead read_;
  SeriesPanes panes_{read_};
  const WindowFunction& function_;
  const SummaryParts parts_;
  std::vector<WindowSummary> segments_;
  SlidingSummary sliding_;
  SampleBuffer samples_;
  Pane pane_;
};

}  // namespace

std::unique_ptr<RowReader> make_summary_reader(const CoverRead& read) {
  return std::make_unique<SummaryReader>(read);
}

}  // namespace sketchcar
