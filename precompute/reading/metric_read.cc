#include "precompute/reading/metric_read.h"

#include "precompute/reading/read_costs.h"
#include "precompute/reading/row_pipeline.h"
#include "precompute/threads/worker_pool.h"

namespace sketchcar {
namespace {

constexpr Millis kAssumedInterval = 15 * kSecond;

bool is_quantile(const WindowFunction& function) { return function.name == "quantile_over_time"; }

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
    const Selection selection(metric_.name, std::move(metric_.parts), request_.selector, metric_.tail,
                              cover ? Reading::kSummaries : Reading::kSamples);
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
    RowJob job{selection,        request_.windows.ends.count, make_reader, is_worth_sharing(selection.size()),
               groups.of_series, request_.allowance};
    Claim forks(request_.allowance);
    job.may_fork_groups = !groups.groups.empty() &&
                          is_worth_forking(job, sink.by_group()->expect_groups(groups.groups), sink, forks);
    const std::optional<std::size_t> failed = read_rows(job, sink);
    RETURN_IF_ERROR(selection.check());
    if (!failed) return request_.allowance != nullptr ? request_.allowance->check() : Status();
    return make_error(ErrorCode::kInexact,
                      "{} over {} cannot be certified from panes, and its samples are no longer held",
                      request_.function.name, selection.labels(*failed).to_string());
  }

 private:
  bool is_worth_sharing(std::size_t series) const {
    constexpr double kNanosecondsToWake = 30'000;
    const double for_each = least_cost_ + static_cast<double>(request_.windows.ends.count);
    return read_.is_awaited && for_each * static_cast<double>(series) > kNanosecondsToWake;
  }

  /// If so, `claim` has the memory for it.
  bool is_worth_forking(const RowJob& job, std::size_t groups, RowSink& sink, Claim& claim) const {
    constexpr std::size_t kLeastSeriesPerGroup = 3;
    return job.may_use_helpers && !uses_panes_ && groups * kLeastSeriesPerGroup <= job.selection.size() &&
           sink.by_group()->fork() != nullptr &&
           claim.try_resize(Helpers::most() * groups *
                            (job.steps * GroupSink::kForkedBytesPerStep + bytes_of(1, 1)));
  }

  /// Nothing for reading plain samples.
  std::optional<WindowCover> choose_cover() {
    const Windows& windows = request_.windows;
    if (windows.keeps_order && has_samples_) return std::nullopt;
    const ReadCosts costs({&request_.function, windows.length, windows.ends.step,
                           static_cast<double>(windows.ends.count), interval_});
    const double without_panes = costs.without_panes();
    std::optional<WindowCover> cover = cover_of_panes();
    const double with_panes =
        cover ? costs.of_panes(static_cast<double>(cover->panes), static_cast<double>(cover->sample_pieces),
                               static_cast<double>(cover->sample_length))
              : without_panes;
    least_cost_ = std::min(with_panes, without_panes);
    uses_panes_ = cover && (!has_samples_ ||
                            (cover->panes > 0 && (metric_.prefers_panes || with_panes < without_panes)));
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
