#include "precompute/reading/metric_read.h"

#include <cmath>

#include "precompute/reading/instant_scan.h"
#include "precompute/reading/tail_reader.h"

namespace sketchcar {
namespace {

constexpr Millis kAssumedInterval = 15 * kSecond;
/// A range query off the panes' grid cuts one at every step, and is better forwarded.
constexpr std::size_t kMaxSlivers = 4;

bool is_quantile(const WindowFunction& function) { return function.name == "quantile_over_time"; }

/// Compares rough times for one series, in nanoseconds.
bool are_panes_quicker(const WindowCover& cover, const SeriesRead& request, Millis interval) {
  constexpr double kPerPiece = 200;
  const bool sketches = is_quantile(request.function);
  const double per_sample = sketches ? 8 : 2.5;
  const double per_pane = sketches ? 300 : 40;
  const auto cost_of = [&](Millis length) {
    return per_sample * static_cast<double>(length) / static_cast<double>(interval);
  };
  const Windows& windows = request.windows;
  const Millis read =
      std::min(windows.span().length(), static_cast<Millis>(windows.ends.count) * windows.length);
  return per_pane * static_cast<double>(cover.panes + cover.windows.size()) +
             kPerPiece * static_cast<double>(cover.sample_pieces) + cost_of(cover.sample_length) <
         kPerPiece + cost_of(read);
}

bool is_within(const Matrix& matrix, double tolerance) {
  for (std::size_t index = 0; index < matrix.rows() && !matrix.is_exact(); ++index) {
    const Row row = matrix.row(index);
    for (std::size_t step = 0; step < row.values.size(); ++step) {
      const double least = std::min(std::abs(row.low[step]), std::abs(row.high[step]));
      if (row.high[step] - row.low[step] > 2 * tolerance * least) return false;
    }
  }
  return true;
}

/// Turns to the second reader for a series that the first cannot give.
class EitherReader final : public RowReader {
 public:
  EitherReader(std::unique_ptr<RowReader> first, std::unique_ptr<RowReader> second)
      : first_(std::move(first)), second_(std::move(second)) {}

  void prefetch(const Series& series) const override { first_->prefetch(series); }
  bool read(const Series& series, EstimateRow& row) override {
    if (first_->read(series, row)) return true;
    row.restart();
    return second_->read(series, row);
  }

 private:
  std::unique_ptr<RowReader> first_;
  std::unique_ptr<RowReader> second_;
};

class MetricReader {
 public:
  explicit MetricReader(const MetricRead& read)
      : read_(read),
        request_(read.request),
        selection_(read.metric.series.select(request_.selector, read.grouping)),
        has_samples_(read.coverage.has_samples_for(request_.windows)) {
    const Millis interval = read.metric.series.typical_interval();
    interval_ = interval > 0 ? interval : kAssumedInterval;
    if (read.tail != nullptr)
      tail_ = std::make_unique<TailReader>(*read.tail, read.metric.name, request_.selector, selection_);
  }

  Status read(RowSink& sink) {
    const std::optional<WindowCover> cover = make_cover();
    if (has_samples_ && !(cover && cover->panes > 0 &&
                          (read_.prefers_panes || are_panes_quicker(*cover, request_, interval_)))) {
      return read_samples(sink);
    }
    if (!cover && read_.is_awaited && is_quantile(request_.function) &&
        read_.precision == Precision::kExact) {
      return make_error(ErrorCode::kInexact, "an exact {} over {} needs samples that are not held",
                        request_.function.name, read_.metric.name);
    }
    if (!cover) {
      return make_error(ErrorCode::kNotCovered, "{} over {} needs samples that are not held",
                        request_.function.name, read_.metric.name);
    }
    const bool can_fetch = read_.slivers.fetch && !request_.function.reads_stale_markers &&
                           !cover->cuts.empty() && cover->cuts.ranges().size() <= kMaxSlivers;
    if (!can_fetch) return read_panes(*cover, nullptr, sink);

    Claim claim(request_.allowance);
    RETURN_IF_ERROR(claim.resize(bytes_of(selection_.series.size(), 3 * request_.windows.ends.count)));
    Matrix bounded(request_.windows.ends.count);
    if (read_panes(*cover, nullptr, bounded).ok() && is_within(bounded, read_.slivers.tolerance)) {
      for (std::size_t row = 0; row < bounded.rows(); ++row)
        sink.accept(bounded.labels(row), bounded.row(row));
      return {};
    }
    RETURN_IF_ERROR(check_allowance());
    ASSIGN_OR_RETURN(const Slivers slivers, fetch(cover->cuts));
    return read_panes(*cover, &slivers, sink);
  }

 private:
  std::optional<WindowCover> make_cover() const {
    if (!panes_can_serve(read_.coverage.layout.get(), request_.function)) return std::nullopt;
    if (is_quantile(request_.function) && read_.precision == Precision::kExact) return std::nullopt;
    if (has_samples_ && request_.windows.length < read_.coverage.layout->length(0)) return std::nullopt;
    return WindowCover::create(request_.windows, read_.coverage);
  }

  Result<Slivers> fetch(const TimeSet& ranges) const {
    Selector selector = request_.selector;
    std::erase_if(selector.matchers, [](const Matcher& matcher) { return matcher.name() == kNameLabel; });
    selector.matchers.push_back(Matcher::equal(std::string(kNameLabel), read_.metric.name));
    Slivers slivers;
    for (const TimeRange range : ranges.ranges()) {
      RETURN_IF_ERROR(read_.slivers.fetch(selector, range, [&](const Labels& labels, SampleSpan samples) {
        const std::size_t row = slivers.series.find_or_add(labels);
        slivers.samples.resize(slivers.series.size());
        slivers.samples[row].append(samples.within(range));
      }));
    }
    return slivers;
  }

  Status read_panes(const WindowCover& cover, const Slivers* slivers, RowSink& sink) const {
    const PaneRead read{request_, *read_.coverage.layout, cover, read_.precision, slivers, tail_.get()};
    return read_with(sink, [&]() -> std::unique_ptr<RowReader> {
      auto panes = is_quantile(request_.function) ? make_sketch_reader(read) : make_summary_reader(read);
      if (!has_samples_) return panes;
      return std::make_unique<EitherReader>(std::move(panes),
                                            make_sample_reader(request_, interval_, tail_.get()));
    });
  }

  Status read_samples(RowSink& sink) const {
    const auto make_reader = [this] { return make_sample_reader(request_, interval_, tail_.get()); };
    const std::size_t series = selection_.series.size();
    Claim claim(request_.allowance);
    if (tail_ || selection_.groups.empty() || !can_scan_instants(request_, series) ||
        !claim.try_resize(series * request_.windows.ends.count * sizeof(double))) {
      return read_with(sink, make_reader);
    }
    const std::vector<double> rows = scan_instants(job(make_reader), request_.windows);
    RETURN_IF_ERROR(check_allowance());
    sink.by_group()->accept_all(selection_.groups, rows);
    return {};
  }

  Status check_allowance() const {
    return request_.allowance != nullptr ? request_.allowance->check() : Status();
  }

  RowJob job(MakeReader make_reader) const {
    return {selection_.series, request_.windows.ends.count, std::move(make_reader),
            read_.is_awaited,  selection_.groups,           request_.allowance};
  }

  Status read_with(RowSink& sink, MakeReader make_reader) const {
    const Series* failed = read_rows(job(std::move(make_reader)), sink);
    if (failed == nullptr) return check_allowance();
    return make_error(ErrorCode::kInexact,
                      "{} over {} cannot be certified from panes, and its samples are no longer held",
                      request_.function.name, failed->labels.to_string());
  }

  const MetricRead& read_;
  const SeriesRead& request_;
  Selection selection_;
  std::unique_ptr<const TailReader> tail_;
  const bool has_samples_;
  Millis interval_ = 0;
};

}  // namespace

bool panes_can_serve(const PaneLayout* layout, const WindowFunction& function) {
  if (layout == nullptr) return false;
  if (is_quantile(function)) return layout->has_sketches();
  return function.from_summary != nullptr && (function.parts & ~layout->plan().parts) == 0;
}

Status read_metric(const MetricRead& read, RowSink& sink) { return MetricReader(read).read(sink); }

}  // namespace sketchcar
