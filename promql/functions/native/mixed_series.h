#pragma once

#include "promql/model/histogram_pool.h"
#include "promql/model/sample.h"

namespace sketchcar {

/// One number of a histogram, at each of a run of samples or steps.
struct HistogramColumn {
  enum class Role { kCount, kNegative, kPositive, kSum, kZeroCount };

  Role role = Role::kCount;
  int index = 0;  ///< Of a bucket.
  const double* values = nullptr;

  bool is_bucket() const { return role == Role::kPositive || role == Role::kNegative; }
};

/// Sets all the counts of `out`, and its sum, from entry `at` of `columns`, which are in order of role and
/// index.
void read_columns(std::span<const HistogramColumn> columns, std::size_t at, bool with_buckets,
                  Histogram& out);

/// A stretch of one series whose samples may be floats or native histograms.
class MixedSeries {
 public:
  virtual ~MixedSeries() = default;

  struct Needs {
    bool has_stale_markers = false;
    bool has_counts = false;   ///< Otherwise neither load() nor the rest below `samples` is needed.
    bool has_buckets = false;  ///< Otherwise only as far as load() needs them to show a reset at a break.
    bool has_falls = false;    ///< Among the `breaks`.
    /// Of the samples between two breaks, only those at the end of a window and of that run count.
    bool has_only_ends = false;
  };

  /// Requires the index of a sample for which is_histogram() holds.
  virtual void load(std::size_t index, bool with_buckets, Histogram& out) const = 0;

  SampleSpan samples;
  /// Under Needs::has_only_ends, how many samples before each one have been left out. Empty if none was.
  std::vector<std::uint32_t> skipped_before;
  /// In order, the index of every sample that may differ from the one before in more than a rise of its
  /// counts: in being a float or a gauge, in its schema, zero threshold or custom bounds, or by a fall.
  /// Between two floats there need be none.
  std::vector<std::uint32_t> breaks;
  /// In order. None unless it keeps its histograms so.
  std::vector<HistogramColumn> columns;
};

}  // namespace sketchcar
