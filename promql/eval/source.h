#pragma once

#include <absl/functional/function_ref.h>

#include <functional>

#include "promql/functions/native/mixed_series.h"
#include "promql/functions/window_function.h"
#include "promql/model/matrix.h"
#include "promql/model/result.h"
#include "promql/model/time_set.h"
#include "promql/parser/ast.h"

namespace sketchcar {

class Allowance;
class HistogramWorkspace;

enum class Precision { kExact, kMayApproximate };

/// One function applied to each series that a selector matches: the leaf of every query.
struct SeriesRead {
  const Selector& selector;
  const WindowFunction& function;
  Windows windows;
  Allowance* allowance = nullptr;  ///< Optional. Once it is spent, a read may stop and fail with its error.
};

struct MixedRead : SeriesRead {
  MixedSeries::Needs needs;
  std::vector<Windows> stretches;  ///< Slices of the windows.
};

/// How the evaluator reads what has been kept. One object serves one query, on one thread.
class Source {
 public:
  virtual ~Source() = default;

  /// Told before anything is read, since an offset, an anchor or a subquery hides it from the reads.
  virtual void note_last_step(Millis /*time*/) {}

  /// The window ends for which read() is worth trying; only those of `request` are meaningful. Cheap.
  virtual TimeSet readable(const SeriesRead& request) = 0;

  /// Gives `sink` each matching series that has a value at some step, once, in any order, with its metric
  /// name. Rows are exact under Precision::kExact. May fail with kNotCovered or kInexact even for readable
  /// times, and even after giving some rows.
  virtual Result<Doubt> read(const SeriesRead& request, Precision precision, RowSink& sink) = 0;

  using TakeSamples = std::function<Status(const Labels&, SampleSpan)>;
  /// Gives `take` the samples in `range` of each matching series that has any, stale markers too.
  virtual Status read_samples(const Selector& /*selector*/, TimeRange /*range*/,
                              const TakeSamples& /*take*/) {
    return Error{ErrorCode::kUnsupported, "a range vector as a query's result is not evaluated here"};
  }

  /// Whether any series that `selector` matches may have native histograms. Then read() is no use. Cheap.
  virtual bool has_histograms(const Selector& /*selector*/) { return false; }

  using TakeMixed = absl::FunctionRef<Status(const Labels&, std::size_t stretch, const MixedSeries&)>;
  /// Gives `take` each stretch of each matching series, in order and one at a time, but on any thread. Fails
  /// as read() does.
  virtual Status read_mixed(const MixedRead& /*request*/, TakeMixed /*take*/) {
    return Error{ErrorCode::kUnsupported, "native histograms are not evaluated here"};
  }

  /// Whether approximate buckets are close enough to be worth a try in histogram_quantile, which magnifies
  /// their error many times.
  virtual bool has_fine_intervals() const { return false; }

  /// The times of `grid` at which the value of `expr` itself is in a table. Cheap.
  virtual TimeSet tabulated(const Expr& expr, const Grid& grid, Precision precision) = 0;

  /// The value of `expr` on a grid that is wholly tabulated. If this fails, its operands may still serve.
  virtual Result<Matrix> read_table(const Expr& expr, const Grid& grid, Precision precision) = 0;

  /// Likewise, and exactly, where its values may be native histograms. Then read_table() is no use.
  virtual Result<Matrix> read_histogram_table(const Expr& /*expr*/, const Grid& /*grid*/,
                                              HistogramWorkspace& /*workspace*/) {
    return Error{ErrorCode::kUnsupported, "native histograms are not tabulated here"};
  }

  /// Why `request` is not wholly readable, as kNotCovered in words for the user.
  virtual Error explain_gap(const SeriesRead& request) = 0;
};

/// Prometheus, as the evaluator sees it.
class Upstream {
 public:
  virtual ~Upstream() = default;
  /// The value of a scalar or instant-vector expression at each time of `grid`.
  /// Fails with kUnsupported where the reply holds native histograms.
  virtual Result<Matrix> evaluate(const Expr& expr, const Grid& grid) = 0;
};

}  // namespace sketchcar
