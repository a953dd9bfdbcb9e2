#pragma once

#include <map>

#include "precompute/global/stream_plan.h"
#include "precompute/tables/table_view.h"
#include "promql/eval/source.h"

namespace sketchcar {

/// A stream whose units could give what a query asks, where edges have sent them.
struct StreamMatch {
  std::uint64_t id = 0;
  const StreamPlan* stream = nullptr;
  /// What to read of it. For points only `ends` counts.
  Windows windows;
  /// What its rows must be filtered and regrouped into. Null where `filters` say it all.
  ExprPtr wanted;
  std::vector<Matcher> filters;

  bool is_points() const { return stream->kind == StreamKind::kPoints; }
  /// Which rows count of an edge with these external labels. Nothing if they are too coarse.
  std::optional<TableView> view_for(const std::vector<std::string>& external_labels) const;
};

/// Finds the streams that suit a part of a query. It knows nothing of which units have arrived.
class StreamMatcher {
 public:
  StreamMatcher() = default;
  /// `streams` must outlive this, unchanged.
  explicit StreamMatcher(const StreamsById& streams);

  std::vector<StreamMatch> for_read(const SeriesRead& request) const;
  /// Points come first, since they are exact on any range.
  std::vector<StreamMatch> for_value(const Expr& expr, const Grid& grid, Precision precision,
                                     const Dialect& dialect) const;

 private:
  struct Entry {
    std::uint64_t id;
    const StreamPlan* stream;
    std::string key;  // Its table_key().
  };

  std::vector<StreamMatch> points_of(const ExprPtr& expr, const Grid& grid, Precision precision) const;

  std::vector<Entry> entries_;
};

/// Means do not merge, so edges send these two. Nothing unless `expr` is an avg.
struct MeanParts {
  ExprPtr sum;
  ExprPtr count;
};
std::optional<MeanParts> mean_parts_of(const Expr& expr);

/// Why a hub declines a read for which it has no stream.
Error no_stream_for(const SeriesRead& request);

/// Fails, naming the read, unless `streams` could answer `expr` at multiples of `step`.
Status check_answerable(const StreamsById& streams, const ExprPtr& expr, Millis step,
                        const AccuracyTarget& target, const Dialect& dialect);

}  // namespace sketchcar
