#pragma once

#include <optional>
#include <string>
#include <vector>

#include "precompute/plan.h"
#include "precompute/tables/family_shapes.h"

namespace sketchcar {

/// How the value of one expression is read from the table of another.
struct TableView {
  std::vector<Matcher> filters;          ///< Only rows that match all of these count.
  std::optional<Grouping> regrouping;    ///< Set where rows must be merged into coarser groups.
  const Aggregate* aggregate = nullptr;  ///< The query's own node, if it is an aggregation.
  /// A table of heavy keys is asked for one of these two.
  std::optional<HeavyQuery> heavy;
  std::optional<Labels> only_key;

  bool selects(const Labels& labels) const;
  /// The labels of the output row to which a table's row belongs.
  Labels output_of(const Labels& labels) const;
};

/// Equal for a table's expression and every expression that it might serve.
std::string table_key(const Expr& expr);

/// Requires equal keys. The view points into `query`.
std::optional<TableView> view_of(const TablePlan& table, const Expr& query);

/// The selector of `expr`, if `expr` reads one metric and gives a value for each series with its labels
/// unchanged. Filtering such an expression's input is the same as filtering its output.
const Selector* filterable_selector(const Expr& expr);
/// Requires filterable_selector(expr).
ExprPtr with_selector(const Expr& expr, Selector selector);

/// Whether the groups of `grouping` differ by `label`.
bool keeps(const Grouping& grouping, const std::string& label);
/// An aggregation that also keeps `labels` apart. Any other expression keeps them already.
ExprPtr keeping_apart(const ExprPtr& expr, const std::vector<std::string>& labels);

/// Whether the results of `op` on disjoint groups determine its result on their union.
bool is_regroupable(AggregateOp op);

}  // namespace sketchcar
