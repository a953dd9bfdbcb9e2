#pragma once

#include "optimizer/global/summary_choice.h"
#include "precompute/global/site.h"

namespace sketchcar {

/// A node of a hub's expression whose value comes from the sites.
struct SplitPart {
  /// A selector that stands for their rows; or an aggregation, if `plan` has a summary of it.
  const Expr* node = nullptr;
  /// Its `length` is the step of the subquery that it is under, or 0, and its `history` how much that adds.
  PartPlan plan;
  ErrorRoom room;
  bool is_partial = false;   ///< The node's reader aggregates rows that have the same labels.
  bool is_fallback = false;  ///< It is read only where a summary above it does not do.
  std::vector<ExprPtr> witnesses;
};

struct Split {
  /// What the hub computes. A selector under absent() or absent_over_time() is there only for its labels. Any
  /// other that is no part's node needs the sites' samples.
  ExprPtr expr;
  std::vector<SplitPart> parts;
  std::vector<const Selector*> label_sources;  ///< Those first ones, which are to match nothing.

  const SplitPart* part_at(const Expr& node) const;
};

struct SplitTerms {
  std::span<const Site> sites;
  QueryOptions options;
  Dialect dialect;
  bool may_use_witnesses = true;
  bool may_sum_at_sites = true;
};

/// Gives the sites the largest parts of `expr` that they can compute. Requires no `@ start()` or `@ end()`.
Split split_query(const ExprPtr& expr, const SplitTerms& terms);

// These have an expression for each selector of a part, over at least what that reads.

/// Which replica has the most samples, for the length of each range.
std::vector<ExprPtr> sample_counts_for(const Expr& part, const Dialect& dialect);
/// Whether two sites with the same labels have the same series.
std::vector<ExprPtr> series_lists_for(const Expr& part, const Dialect& dialect);

}  // namespace sketchcar
