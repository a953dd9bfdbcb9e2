#include "promql/functions/ordering.h"

#include <array>
#include <charconv>
#include <cmath>
#include <numeric>

#include "promql/functions/group_index.h"
#include "promql/functions/rows.h"
#include "promql/model/ascii.h"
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

bool sorts_by_label(const Expr& expr) { return calls(expr, "sort_by_label", "sort_by_label_desc"); }

/// Takes a run of digits, or of anything else.
std::string_view take_run(std::string_view& text) {
  const auto* const end = std::ranges::find(text, !is_digit(text.front()), is_digit);
  const std::string_view run(text.begin(), end);
  text.remove_prefix(run.size());
  return run;
}

/// Runs of digits compare as numbers, where they fit in 64 bits.
std::weak_ordering compare_naturally(std::string_view a, std::string_view b) {
  while (!a.empty() && !b.empty()) {
    const std::array runs{take_run(a), take_run(b)};
    std::array<std::int64_t, 2> numbers{};
    const auto is_number = [&](std::size_t i) {
      return is_digit(runs[i].front()) &&
             std::from_chars(runs[i].begin(), runs[i].end(), numbers[i]).ec == std::errc();
    };
    const auto order = is_number(0) && is_number(1) ? numbers[0] <=> numbers[1] : runs[0] <=> runs[1];
    if (std::is_neq(order)) return order;
  }
  return a.size() <=> b.size();
}

Result<Matrix> order_by_label(const Call& call, const Matrix& matrix) {
  const bool descends = call.function.ends_with("_desc");
  bool is_defined = true;
  std::vector<std::size_t> rows(matrix.rows());
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::stable_sort(rows, [&](std::size_t first, std::size_t second) {
    const Labels& a = matrix.labels(descends ? second : first);
    const Labels& b = matrix.labels(descends ? first : second);
    for (const ExprPtr& argument : std::span(call.arguments).subspan(1)) {
      const std::string& name = argument->as<StringLiteral>()->value;
      if (a.get(name) == b.get(name)) continue;
      const std::weak_ordering order = compare_naturally(a.get(name), b.get(name));
      // Prometheus's comparison contradicts itself for a missing label, and for "01" beside "1".
      is_defined = is_defined && std::is_neq(order) && !a.get(name).empty() && !b.get(name).empty();
      return std::is_lt(order);
    }
    return a < b;
  });
  if (!is_defined)
    return Error{ErrorCode::kUnsupported, "the order of these label values is up to Prometheus"};
  return select_rows(matrix, rows);
}

}  // namespace

bool sets_order(const Expr& expr) {
  return calls(expr, "sort", "sort_desc") || sorts_by_label(expr) || is_ranking(expr);
}

Result<Matrix> order_rows(const Expr& expr, const Matrix& matrix) {
  if (sorts_by_label(expr)) return order_by_label(*expr.as<Call>(), matrix);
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
