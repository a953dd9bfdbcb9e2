#pragma once

#include <span>

#include "precompute/global/part_plan.h"
#include "precompute/global/piece.h"

namespace sketchcar {

/// Hashes of labels, in ascending order.
using KeyHashes = std::vector<std::uint64_t>;

/// What a site sums up.
struct SummaryInput {
  const PartPlan& plan;
  Grid grid;
  const Matrix& rows;  ///< Exact floats: the values of all the inputs.
  const KeyHashes& named_keys;
};

/// What a hub merges.
struct SummaryMerge {
  const Expr& expr;  ///< It may differ from the pieces' in its filters, its grouping and its quantile.
  SketchParams sketch;
  Grid grid;
  std::span<const Piece> pieces;
  KeyHashes& contenders;  ///< Gets the heavy keys that a site should name, for a closer result.
};

/// A way to send an aggregation that cannot be had from the sites' own results of it.
struct Summary {
  /// Expressions whose rows, from all sites, give that of `expr`.
  std::vector<ExprPtr> (*inputs)(const Expr& expr);
  /// Whether cells would be several times smaller than the rows, which are exact and so go otherwise.
  bool (*pays)(const SummaryInput& input);
  /// Fails where its family cannot take the values.
  Result<Piece> (*summarise)(const SummaryInput& input);
  /// Safe on any cells. Fails with kInexact where they decide too little.
  Result<Matrix> (*merge)(const SummaryMerge& merge);
  /// Otherwise merge() takes only cells.
  bool merges_rows = false;
};

/// Null where `plan` is simply the rows of its expression, or its family cannot hold that.
const Summary* summary_of(const PartPlan& plan);

/// A DDSketch or a KLL sketch of `values`, or nothing for any other family.
std::string pack_quantiles(std::span<const double> values, const SketchParams& params, std::uint64_t salt);

/// Tells the rows of several inputs apart. Its value is the input's position.
constexpr std::string_view kInputLabel = "\xfe";

/// `count by (..)` of `and`, `or` and `unless` among aggregations by the same labels: those, or else none.
std::vector<ExprPtr> set_operands_of(const Expr& expr);

}  // namespace sketchcar
