// scalar, vector, absent and the sorts: functions that change a result's shape and compute no value.

#include <array>

#include "promql/functions/instant/families.h"
#include "promql/functions/rows.h"
#include "promql/functions/statistics.h"

namespace sketchcar {
namespace {

std::vector<std::size_t> count_per_step(const Matrix& matrix) {
  std::vector<std::size_t> counts(matrix.steps());
  for (std::size_t row = 0; row < matrix.rows(); ++row) {
    const std::span<const double> values = matrix.row(row).values;
    for (std::size_t step = 0; step < counts.size(); ++step) counts[step] += is_absent(values[step]) ? 0 : 1;
  }
  return counts;
}

Result<Matrix> to_scalar(const Invocation& invocation) {
  const Matrix& input = invocation.arguments[0];
  Matrix scalar = make_scalar(input.steps(), kNotANumber);
  scalar.doubt = {input.doubt.rank, union_bound(input.doubt.delta, input.rows())};
  for (std::size_t row = 0; row < input.rows(); ++row) overlay(input.row(row), scalar, 0);
  const std::vector<std::size_t> counts = count_per_step(input);
  map_values(scalar, [&](double value, std::size_t step) { return counts[step] == 1 ? value : kNotANumber; });
  return scalar;
}

Result<Matrix> unchanged(const Invocation& invocation) { return invocation.take(0); }

Result<Matrix> absent(const Invocation& invocation) {
  return absence_of(invocation.arguments[0], *invocation.call.arguments[0]);
}

/// A label's first equality matcher sets it, and any other matcher on it removes it.
Labels labels_implied_by(const Selector& selector) {
  Labels labels;
  std::vector<std::string_view> set_before;
  for (const Matcher& matcher : selector.matchers) {
    const bool sets = matcher.type() == MatchType::kEqual &&
                      std::find(set_before.begin(), set_before.end(), matcher.name()) == set_before.end();
    if (sets) set_before.emplace_back(matcher.name());
    labels = labels.with(matcher.name(), sets ? std::string_view(matcher.value()) : std::string_view());
  }
  return labels.without_name();
}

// The sorts are applied afterwards, and only where the order can be seen: see ordering.h.
constexpr std::array kFunctions{
    InstantFunction{"scalar", to_scalar, Tolerance::kRankErrorToo},
    InstantFunction{"vector", unchanged, Tolerance::kRankErrorToo},
    InstantFunction{"absent", absent, Tolerance::kRankErrorToo},
    InstantFunction{"sort", unchanged, Tolerance::kRankErrorToo},
    InstantFunction{"sort_desc", unchanged, Tolerance::kRankErrorToo},
    InstantFunction{"sort_by_label", unchanged, Tolerance::kRankErrorToo},
    InstantFunction{"sort_by_label_desc", unchanged, Tolerance::kRankErrorToo},
};

}  // namespace

std::span<const InstantFunction> conversion_functions() { return kFunctions; }

Matrix absence_of(const Matrix& series, const Expr& argument) {
  Matrix absence = make_scalar(series.steps(), 1);
  absence.doubt.delta = union_bound(series.doubt.delta, series.rows());
  if (const auto* instant = argument.as<VectorSelector>()) {
    absence.set_labels(0, labels_implied_by(instant->selector));
  } else if (const auto* range = argument.as<RangeSelector>()) {
    absence.set_labels(0, labels_implied_by(range->selector));
  }
  const std::vector<std::size_t> counts = count_per_step(series);
  map_values(absence, [&](double one, std::size_t step) { return counts[step] == 0 ? one : absent_value(); });
  return absence;
}

}  // namespace sketchcar
