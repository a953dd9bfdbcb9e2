#pragma once

#include "precompute/store.h"
#include "promql/eval/evaluator.h"
#include "promql/eval/source.h"

namespace sketchcar {

/// What an edge knows of its own site. Series lack the external labels.
class SiteData {
 public:
  virtual ~SiteData() = default;

  /// Exactly, from the store or else from Prometheus. Fails with kExecution where the query is at fault.
  virtual Result<Answer> evaluate(const ExprPtr& expr, const Grid& grid) = 0;
  /// The times of `grid` for which the store is enough.
  virtual TimeSet held_times(const Expr& expr, const Grid& grid) = 0;
  /// From the store alone, as Source::read_samples().
  virtual Status read_samples(const Selector& selector, TimeRange range, const Source::TakeSamples& take) = 0;
  /// How far the samples that `selector` matches have come.
  virtual StreamProgress progress(const Selector& selector) = 0;
};

}  // namespace sketchcar
