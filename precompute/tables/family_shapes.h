#pragma once

#include <optional>

#include "precompute/plan.h"

namespace sketchcar {

constexpr bool counts_by_key(Family family) {
  return family == Family::kCountMin || family == Family::kCountSketch;
}

/// An expression that reads only the largest results of a sum or count: `topk(k, totals)`,
/// `totals > threshold` or `totals >= threshold`, with a literal number.
struct HeavyQuery {
  enum class Kind { kTop, kAbove, kAtLeast };
  Kind kind = Kind::kTop;
  double limit = 0;  ///< A whole k of at least 1, or a finite threshold.
  ExprPtr totals;
};

std::optional<HeavyQuery> as_heavy_query(const Expr& expr);

/// Whether a table of `expr` can have cells of this family. Only `family` and `heavy_keys` matter.
///
///   exact                               anything
///   ddsketch, kll                       quantile by (..) (literal, inner)
///   hll                                 count by (..) (an aggregation with one result for each group)
///   cms, count_sketch                   sum or count by (..) (inner)
///   cms, count_sketch with heavy keys   a HeavyQuery, whose k is at most heavy_keys
bool family_can_hold(const SketchParams& sketch, const Expr& expr);

}  // namespace sketchcar
