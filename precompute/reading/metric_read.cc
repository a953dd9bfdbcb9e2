#include "precompute/reading/metric_read.h"

#include "precompute/chunks/chunk.h"
#include "precompute/reading/row_pipeline.h"
#include "precompute/threads/worker_pool.h"

namespace sketchcar {
namespace {

constexpr Millis kAssumedInterval = 15 * kSecond;

bool is_quantile(const WindowFunction& function) { return function.name == "quantile_over_time"; }

/// Rough times for one series, in nanoseconds.
class ReadCosts {
 public:
  ReadCosts(const SeriesRead& request, Millis interval)
      : windows_(request.windows),
        interval_(static_cast<double>(interval)),
        sketches_(is_quantile(request.function)),
        per_sample_((request.function.parts & (kSumPart | kVariancePart)) != 0 ? kPerSample
                                                                               : kPerPassedSample) {}

  double of_samples() const { return kPerPiece + (sketches_ ? 8 : per_sample_) * samples_in(length_read()); }

  double of_chunk_summaries() const {
    const std::size_t pieces = std::min(
        2 * windows_.ends.count - 1, windows_.ends.step > windows_.length ? windows_.ends.count : SIZE_MAX);
    return of_pieces(pieces, length_read()) + kPerSummary * static_cast<double>(windows_.ends.count);
  }

  double of(const WindowCover& cover) const {
    return (sketches_ ? 300 : kPerSummary) * static_cast<double>(cover.panes + cover.windows.size()) +
           of_pieces(cover.sample_pieces, cover.sample_length);
  }

 private:
  static constexpr double kPerPiece = 200;
  static constexpr double kPerSample = 2;
  static constexpr double kPerPassedSample = 0.7;  // One that is decoded, and at most compared.
  static constexpr double kPerSummary = 40;

  double samples_in(Millis length) const { return static_cast<double>(length) / interval_; }
  Millis length_read() const {
    const double all = static_cast<double>(windows_.ends.count) * static_cast<double>(windows_.length);
    return static_cast<Millis>(std::min(static_cast<double>(windows_.span().length()), all));
  }
  double of_pieces(std::size_t pieces, Millis length) const {
    const double samples = samples_in(length);
    if (sketches_) return kPerPiece * static_cast<double>(pieces) + 8 * samples;
    const double decoded = std::min(samples, static_cast<double>(pieces * Chunk::kMaxSamples));
    return kPerPiece * static_cast<double>(pieces) + per_sample_ * decoded +
           kPerSummary * (samples - decoded) / Chunk::kMaxSamples;
  }

  const Windows& windows_;
  const double interval_;
  const bool sketches_;
  const double per_sample_;
};

/// Turns to the second reader for a series that the first cannot give.
class EitherReader final : public RowReader {
 public:
  EitherReader(std::unique_ptr<RowReader> first, std::unique_ptr<RowReader> second)
      : first_(std::move(first)), second_(std::move(second)) {}

  std::size_t read(std::size_t first, std::span<EstimateRow> rows) override {
    for (std::size_t done = 0;; ++done) {
      done += first_->read(first + done, rows.subspan(done));
      if (done == rows.size() || second_->read(first + done, rows.subspan(done, 1)) == 0) return done;
    }
  }

 private:
  std::unique_ptr<RowReader> first_;
  std::unique_ptr<RowReader> second_;
};

class MetricReader {
 public:
  MetricReader(MetricView& metric, const MetricRead& read)
      : metric_(metric),
        read_(read),
        request_(read.request),
        interval_(metric.interval > 0 ? metric.interval : kAssumedInterval),
        has_samples_(metric.coverage.has_samples_for(request_.windows)) {}

  Status read(RowSink& sink) {
    if (has_samples_ && metric_.parts.empty() && metric_.tail.empty()) return {};
    const std::optional<WindowCover> cover = choose_cover();
    if (!cover && !has_samples_) return why_unreadable();
    const PaneLayout* const layout = uses_panes_ ? metric_.coverage.layout.get() : nullptr;
    const std::size_t buffered = cover ? 0 : samples_per_reader();
    if (uses_panes_)
      metric_.parts.insert(metric_.parts.begin(), metric_.coverage.panes.begin(),
                           metric_.coverage.panes.end());
    const Selection selection(metric_.name, std::move(metric_.parts), request_.selector, metric_.tail);
    Claim claim(request_.allowance);
    RETURN_IF_ERROR(
        claim.resize(selection.memory_bytes() + (Helpers::most() + 1) * buffered * 2 * sizeof(Sample)));
    const SeriesGroups groups =
        read_.grouping != nullptr ? selection.groups(*read_.grouping) : SeriesGroups();

    const auto make_reader = [&]() -> std::unique_ptr<RowReader> {
      if (!cover) return make_sample_reader(request_, selection, interval_);
      const CoverRead read{request_, selection, *cover, layout, read_.precision};
      auto reader = is_quantile(request_.function) ? make_sketch_reader(read) : make_summary_reader(read);
      if (!has_samples_) return reader;
      return std::make_unique<EitherReader>(std::move(reader),
                                            make_sample_reader(request_, selection, interval_));
    };
    const std::optional<std::size_t> failed =
        read_rows({selection, request_.windows.ends.count, make_reader, is_worth_sharing(selection.size()),
                   groups.of_series, request_.allowance},
                  sink);
    RETURN_IF_ERROR(selection.check());
    if (!failed) return request_.allowance != nullptr ? request_.allowance->check() : Status();
    return make_error(ErrorCode::kInexact,
                      "{} over {} cannot be certified from panes, and its samples are no longer held",
                      request_.function.name, selection.labels(*failed).to_string());
  }

 private:
  bool is_worth_sharing(std::size_t series) const {
    constexpr double kNanosecondsToWake = 60'000;
    const double for_each = least_cost_ + static_cast<double>(request_.windows.ends.count);
    return read_.is_awaited && for_each * static_cast<double>(series) > kNanosecondsToWake;
  }

  /// Nothing for reading plain samples.
  std::optional<WindowCover> choose_cover() {
    const ReadCosts costs(request_, interval_);
    const bool can_summarise =
        request_.function.from_summary != nullptr && !request_.function.reads_stale_markers;
    const double without_panes =
        std::min(costs.of_samples(), can_summarise ? costs.of_chunk_summaries() : costs.of_samples());
    std::optional<WindowCover> cover = cover_of_panes();
    least_cost_ = cover ? std::min(costs.of(*cover), without_panes) : without_panes;
    uses_panes_ =
        cover &&
        (!has_samples_ || (cover->panes > 0 && (metric_.prefers_panes || costs.of(*cover) < without_panes)));
    if (uses_panes_) return cover;
    if (has_samples_ && without_panes < costs.of_samples()) return WindowCover::of_samples(request_.windows);
    return std::nullopt;
  }

  std::optional<WindowCover> cover_of_panes() const {
    const Coverage& coverage = metric_.coverage;
    if (coverage.panes.empty() || !panes_can_serve(coverage.layout.get(), request_.function))
      return std::nullopt;
    if (is_quantile(request_.function) && read_.precision == Precision::kExact) return std::nullopt;
    if (has_samples_ && request_.windows.length < coverage.layout->length(0)) return std::nullopt;
    return WindowCover::of_panes(request_.windows, coverage);
  }

  std::size_t samples_per_reader() const {
    TimeRange stored;
    for (const Part& part : metric_.parts)
      stored = {std::min(stored.first, part.span().first), std::max(stored.last, part.span().last)};
    return std::min(samples_held_by_reader(request_.windows, interval_),
                    static_cast<std::size_t>(stored.length() / interval_));
  }

  Error why_unreadable() const {
    if (read_.is_awaited && is_quantile(request_.function) && read_.precision == Precision::kExact) {
      return make_error(ErrorCode::kInexact, "an exact {} over {} needs samples that are not held",
                        request_.function.name, metric_.name);
    }
    return make_error(ErrorCode::kNotCovered, "{} over {} needs samples that are not held",
                      request_.function.name, metric_.name);
  }

  MetricView& metric_;
  const MetricRead& read_;
  const SeriesRead& request_;
  const Millis interval_;
  const bool has_samples_;
  bool uses_panes_ = false;
  double least_cost_ = 0;  // For one series.
};

}  // namespace

bool panes_can_serve(const PaneLayout* layout, const WindowFunction& function) {
  if (layout == nullptr) return false;
  if (is_quantile(function)) return layout->has_sketches();
  return function.from_summary != nullptr && (function.parts & ~layout->plan().parts) == 0;
}

Status read_metric(MetricView metric, const MetricRead& read, RowSink& sink) {
  return MetricReader(metric, read).read(sink);
}

}  // namespace sketchcar
