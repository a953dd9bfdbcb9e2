#include "promql/functions/native/mixed_series.h"

namespace sketchcar {

void read_columns(std::span<const HistogramColumn> columns, std::size_t at, bool with_buckets,
                  Histogram& out) {
  using Role = HistogramColumn::Role;
  out.count = out.sum = out.zero_count = 0;
  out.positive.counts.clear();
  out.negative.counts.clear();
  for (auto column = columns.begin(); column != columns.end();) {
    const Role role = column->role;
    if (!column->is_bucket()) {
      (role == Role::kCount ? out.count
       : role == Role::kSum ? out.sum
                            : out.zero_count) = (column++)->values[at];
      continue;
    }
    const auto end = std::ranges::upper_bound(column, columns.end(), role, {}, &HistogramColumn::role);
    if (with_buckets) {
      Buckets& side = role == Role::kPositive ? out.positive : out.negative;
      const int first = column->index;
      side.cover(first, (end - 1)->index + 1);
      for (double* const counts = side.counts.data(); column != end; ++column)
        counts[column->index - first] = column->values[at];
    }
    column = end;
  }
}

}  // namespace sketchcar
