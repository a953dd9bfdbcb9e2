#include "promql/functions/ordering.h"

#include <cmath>

#include "promql/functions/group_index.h"
#include "promql/functions/rows.h"
#include "promql/parser/inspect.h"

namespace sketchcar {
namespace {

struct Placing {
  std::size_t group;
  double key;  // Ascending, with NaN last.
  std::size_t row;
};

bool goes_before(const Placing& a, const Placing& b) {
  if (a.group != b.group) return a.group < b.group;
  return a.key < b.key || (std::isnan(b.key) && !std::isnan(a.key));
}

bool is_descending(const Expr& expr) {
  return aggregates_with(expr, AggregateOp::kTopk) || calls(expr, "sort_desc");
}

bool intervals_cross(const Row& a, const Row& b) { return a.low[0] < b.high[0] && b.low[0] < a.high[0]; }

}  // namespace

bool sets_order(const Expr& expr) { return calls(expr, "sort", "sort_desc") || is_ranking(expr); }

Result<Matrix> order_by_value(const Expr& expr, const Matrix& matrix) {
  const auto* aggregate = expr.as<Aggregate>();
  GroupIndex groups(aggregate ? aggregate->grouping : Grouping{});
  const double sign = is_descending(expr) ? -1 : 1;
  std::vector<Placing> placings;
  for (std::size_t row = 0; row < matrix.rows(); ++row) {
    const double value = matrix.row(row).values[0];
    if (!is_absent(value)) placings.push_back({groups.add(matrix.labels(row)), sign * value, row});
  }
  std::stable_sort(placings.begin(), placings.end(), goes_before);

  std::vector<std::size_t> rows;
  for (std::size_t i = 0; i < placings.size(); ++i) {
    rows.push_back(placings[i].row);
    if (i == 0 || placings[i - 1].group != placings[i].group) continue;
    if (matrix.doubt.rank > 0 ||
        (!matrix.is_exact() && intervals_cross(matrix.row(rows[i - 1]), matrix.row(rows[i])))) {
      return uncertified("the order of the series");
    }
  }
  Matrix ordered = select_rows(matrix, rows);
  // A row's place rests on every interval. Those behind a topk have been counted with its membership.
  if (!aggregate) ordered.doubt.delta = union_bound(matrix.doubt.delta, matrix.rows());
  return ordered;
}

Matrix arrange_for_response(Matrix matrix, bool by_labels) {
  std::vector<std::size_t> rows;
  for (std::size_t row = 0; row < matrix.rows(); ++row) {
    if (has_values(matrix.values(row))) rows.push_back(row);
  }
  const auto is_less = [&matrix](std::size_t a, std::size_t b) {
    return matrix.labels(a) < matrix.labels(b);
  };
  if (by_labels && !std::is_sorted(rows.begin(), rows.end(), is_less)) {
    std::sort(rows.begin(), rows.end(), is_less);
  } else if (rows.size() == matrix.rows()) {
    return matrix;
  }
  return select_rows(matrix, rows);
}

}  // namespace sketchcar
