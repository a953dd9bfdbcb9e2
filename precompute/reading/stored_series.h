#pragma once

#include "precompute/histogram_components.h"
#include "precompute/index/selection.h"
#include "promql/functions/native/mixed_series.h"
#include "promql/functions/window_function.h"

namespace sketchcar {

/// Where one series and its components are in a selection.
struct SeriesPlaces {
  std::optional<std::size_t> own;
  std::vector<std::pair<Component, std::size_t>> components;  ///< In order.
};

/// Puts native histograms together from their components. Meant to be reused.
class StoredSeries final : public MixedSeries {
 public:
  /// If it `may_be_unfinished`, a newest histogram that lacks components is taken to be on its way.
  StoredSeries(const Selection& selection, std::string_view metric, bool may_be_unfinished)
      : selection_(selection), metric_(metric), may_be_unfinished_(may_be_unfinished) {}

  /// Sets `samples`, and returns how many bytes read_components() will take. `places` must outlive the
  /// reading.
  std::size_t read_own(const SeriesPlaces& places, const Windows& windows, Needs needs);
  /// Fails with kNotCovered where a histogram lacks components.
  Status read_components(Needs needs);
  void load(std::size_t index, bool with_buckets, Histogram& out) const override;

 private:
  /// Indices of `samples`.
  struct Run {
    std::size_t from;
    std::size_t to;
  };

  // A run is quiet if the summaries of its chunks show that it has no break, and that it is held whole.
  /// Leaves out the inner samples of those in which no window starts or ends.
  void skip_quiet_runs(const Windows& windows);
  void find_quiet_runs(Run run, std::vector<Run>& quiet);
  bool is_quiet(SampleSpan run);

  /// Starts the columns afresh, and the breaks with those of layout.
  void read_layouts();
  void read_counts(HistogramColumn column, std::size_t series, Needs needs);
  Status check();

  // For the component in hand.
  /// Returns whether it has any sample.
  bool start_column(std::size_t series);
  /// Whether it has a sample at each time from its first on, as the buckets of a counter mostly do. Its times
  /// are among those of the series, so that spares decoding them.
  bool has_all_rest();
  bool never_falls();
  void count_found(std::size_t from, std::size_t to);
  /// Gives it a column with a value at every time of the series.
  const double* spread(double missing);

  const Selection& selection_;
  const std::string_view metric_;
  const bool may_be_unfinished_;
  const SeriesPlaces* places_ = nullptr;
  SampleBuffer own_;
  std::vector<TimeRange> ranges_;  // Those that hold `samples`, and nothing that was skipped.
  SampleBuffer summarised_;
  SeriesColumns scratch_;  // The component in hand.
  ValueColumn values_;     // Of all the columns.
  double* next_column_ = nullptr;
  const double* zero_thresholds_ = nullptr;
  std::vector<const double*> bounds_;
  std::vector<int> found_changes_;  // How many more components each sample has than the one before.
};

}  // namespace sketchcar
