// limitk.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "promql/functions/aggregator.h"
#include "promql/functions/group_index.h"
#include "promql/functions/rows.h"

namespace sketchcar {

Result<Matrix> limit_series(const Grouping& grouping, std::span<const double> limits, const Matrix& series,
                            bool may_choose) {
  if (!std::ranges::all_of(limits, [](double limit) { return std::abs(limit) < 0x1p63; }))
    return Error{ErrorCode::kExecution, "the limit of limitk is NaN, or overflows int64"};
  std::vector<std::size_t> order(series.rows());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](std::size_t a, std::size_t b) { return series.labels(a) < series.labels(b); });
  Matrix kept = select_rows(series, order);
  GroupIndex groups(grouping);
  std::vector<double> taken;
  for (std::size_t row = 0; row < kept.rows(); ++row) {
    const std::size_t first = groups.add(kept.labels(row)) * kept.steps();
    taken.resize(groups.size() * kept.steps());
    for (std::size_t step = 0; step < kept.steps(); ++step) {
      double& value = kept.values(row)[step];
      if (is_absent(value) || ++taken[first + step] <= limits[step]) continue;
      if (!may_choose && limits[step] >= 1)
        return Error{ErrorCode::kUnsupported, "which series limitk keeps is up to Prometheus"};
      value = absent_value();
    }
  }
  return kept;
}

}  // namespace sketchcar
