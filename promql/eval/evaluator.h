#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "promql/eval/source.h"
#include "promql/model/guarantee.h"

namespace sketchcar {

class HistogramPool;
class QueryBudget;

struct Query {
  enum class Use {
    kAnswer,
    kFloats,  ///< It fails rather than give a value that upstream might not, or a native histogram.
    kTable,   ///< Likewise, but it may give those, and no note that does not follow from the expression.
  };

  ExprPtr expr;
  Grid grid;
  bool is_instant = false;  ///< Then the grid has one time.
  Dialect dialect;
  AccuracyTarget target;
  std::size_t max_points = 50'000'000;  ///< In any one intermediate result; past it comes kTooLarge.
  std::function<bool()> is_overdue;     ///< Optional. Polled now and then; true ends in kTimeout.
  std::optional<Millis> end;            ///< What `@ end()` means, where the request ends after the last step.
  QueryBudget* budget = nullptr;        ///< Optional. It must outlive the answer.
  /// From this step on, upstream may still gain samples. Parts fetched one after another would then be of
  /// different moments, so a step that is not wholly local is fetched whole.
  Millis unsettled_from = kEndOfTime;
  Use use = Use::kAnswer;
};

struct SampledSeries {
  Labels labels;
  SampleBuffer samples;
};

struct Answer {
  ValueType type = ValueType::kVector;  ///< The API's resultType: kMatrix for every range query.
  /// Columns follow `grid`. Rows are in the order of the response, and none is absent throughout.
  Matrix matrix;
  Grid grid;
  std::vector<SampledSeries> sampled;  ///< In place of those two for a range selector, in order of labels.
  std::string text;                    ///< The value, where the type is kString.
  std::shared_ptr<const HistogramPool> histograms;  ///< Null unless some values may stand for those.
  Guarantee guarantee;
  bool used_upstream = false;        ///< For what the source lacks.
  bool used_newest_samples = false;  ///< The source has had them from upstream.
  std::vector<std::string> warnings;
  std::vector<std::string> infos;
  std::string stats;                           ///< As JSON, if they were asked for.
  std::shared_ptr<const Allowance> allowance;  ///< Keeps room in the query's budget for this and its JSON.
};

/// Answers `query` within its target: approximately if that can be certified, otherwise exactly. What
/// `source` lacks is asked of `upstream`, which may be null. Any failure means that the whole query should
/// be forwarded. kExecution carries the error that Prometheus would give.
Result<Answer> evaluate(const Query& query, Source& source, Upstream* upstream);

/// The exact value of a scalar or instant-vector expression from `source` alone, rows in any order.
Result<Matrix> evaluate_exactly(const ExprPtr& expr, const Grid& grid, const Dialect& dialect,
                                Source& source);

/// Likewise, under Query::Use::kTable. It sets only `matrix` and `histograms`.
Result<Answer> evaluate_for_table(const ExprPtr& expr, const Grid& grid, const Dialect& dialect,
                                  Source& source);

/// The times of `grid` at which `source` alone seems able to give the value of `expr`.
TimeSet local_times(const Expr& expr, const Grid& grid, const Dialect& dialect, Source& source,
                    Precision precision);

/// Fails with kUnsupported, naming the construct, if any part of `expr` is never evaluated locally.
Status check_supported(const Expr& expr, const Dialect& dialect);

}  // namespace sketchcar
