#include "precompute/tables/regrouper.h"

#include <cmath>

#include "promql/model/cpu_dispatch.h"

namespace sketchcar {
namespace {

template <typename Combine>
void merge_into(std::span<double> merged, std::span<const double> values, Combine combine) {
  for (std::size_t step = 0; step < values.size(); ++step) {
    if (is_absent(values[step])) continue;
    merged[step] = is_absent(merged[step]) ? values[step] : combine(merged[step], values[step]);
  }
}

SKETCHCAR_CPU_CLONES void mark_present(std::span<const double> values, double* __restrict merged) {
  for (std::size_t step = 0; step < values.size(); ++step)
    merged[step] = unless_absent(values[step], 1, merged[step]);
}

}  // namespace

void Regrouper::add(const Labels& group, std::span<const double> values) {
  const std::size_t row = groups_.find_or_add(group);
  if (row == merged_.rows()) merged_.add_row(group);
  const std::span<double> merged = merged_.values(row);
  if (op_ == AggregateOp::kGroup) {
    mark_present(values, merged.data());
  } else if (op_ == AggregateOp::kMin) {
    merge_into(merged, values, [](double a, double b) { return b < a || std::isnan(a) ? b : a; });
  } else if (op_ == AggregateOp::kMax) {
    merge_into(merged, values, [](double a, double b) { return b > a || std::isnan(a) ? b : a; });
  } else {
    merge_into(merged, values, [](double a, double b) { return a + b; });
    magnitudes_.resize(merged_.rows() * merged_.steps());
    double* const largest = magnitudes_.data() + row * merged_.steps();
    for (std::size_t step = 0; step < values.size(); ++step) {
      largest[step] = std::max(largest[step], std::abs(values[step]));
    }
  }
}

Result<Matrix> Regrouper::finish() {
  constexpr double kCancellation = 1e-4;
  for (std::size_t row = 0; row < merged_.rows() && !magnitudes_.empty(); ++row) {
    const std::span<const double> sums = merged_.values(row);
    for (std::size_t step = 0; step < sums.size(); ++step) {
      if (std::abs(sums[step]) < kCancellation * magnitudes_[row * sums.size() + step]) {
        return Error{ErrorCode::kInexact, "the sums of finer groups cancel too far to be added up exactly"};
      }
    }
  }
  return std::move(merged_);
}

}  // namespace sketchcar
