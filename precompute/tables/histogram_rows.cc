#include "precompute/tables/histogram_rows.h"

#include <absl/container/flat_hash_map.h>

#include <map>

#include "precompute/histogram_components.h"
#include "precompute/tables/regrouper.h"
#include "promql/functions/native/group_sums.h"
#include "promql/functions/rows.h"
#include "promql/functions/statistics.h"

namespace sketchcar {
namespace {

using Kind = Component::Kind;

// A computed histogram has more to it than a Marker says. That takes the bits above the Marker's.
constexpr std::array kFlags = {&Histogram::is_compact, &Histogram::may_follow_reset, &Histogram::is_scaled,
                               &Histogram::may_be_negative};
constexpr int kFirstFlagBit = 25;
constexpr int kFirstTermsBit = kFirstFlagBit + static_cast<int>(kFlags.size());
constexpr std::uint64_t kMostTerms = (std::uint64_t{1} << (kStandInNumberBits - kFirstTermsBit)) - 1;

double marker_of(const Histogram& histogram) {
  std::uint64_t number = stand_in_number(Marker{0, histogram.schema, histogram.is_gauge}.value());
  for (int bit = kFirstFlagBit; const auto flag : kFlags)
    number |= static_cast<std::uint64_t>(histogram.*flag) << bit++;
  return stand_in(number | std::min<std::uint64_t>(histogram.terms, kMostTerms) << kFirstTermsBit);
}

void start_from(double marker, Histogram& out) {
  const std::uint64_t number = stand_in_number(marker);
  out = {.schema = Marker::of(marker).schema, .is_gauge = Marker::of(marker).is_gauge};
  for (int bit = kFirstFlagBit; const auto flag : kFlags) out.*flag = (number >> bit++ & 1) != 0;
  out.terms = static_cast<std::uint32_t>(number >> kFirstTermsBit);
}

void for_each_component(const Histogram& histogram, absl::FunctionRef<void(Component, double)> visit) {
  const auto unless_zero = [&](Component component, double value) {
    if (std::bit_cast<std::uint64_t>(value) != 0) visit(component, value);
  };
  visit({Kind::kCount}, histogram.count);
  unless_zero({Kind::kSum}, histogram.sum);
  unless_zero({Kind::kZeroCount}, histogram.zero_count);
  unless_zero({Kind::kZeroThreshold}, histogram.zero_threshold);
  for (int index = 0; const double bound : histogram.custom_bounds) visit({Kind::kBound, index++}, bound);
  for (int index = histogram.positive.first; const double count : histogram.positive.counts)
    unless_zero({Kind::kPositive, index++}, count);
  for (int index = histogram.negative.first; const double count : histogram.negative.counts)
    unless_zero({Kind::kNegative, index++}, count);
}

using Columns = std::vector<std::pair<Component, const double*>>;

/// Returns whether there is one at `step`. A float that only looks like a marker has no count.
bool join_one(double marker, const Columns& columns, std::size_t step, Histogram& out) {
  start_from(marker, out);
  bool has_count = false;
  for (auto column = columns.begin(); column != columns.end(); ++column) {
    const auto [kind, index] = column->first;
    const double value = column->second[step];
    if (is_absent(value)) continue;
    has_count |= kind == Kind::kCount;
    switch (kind) {
      case Kind::kCount: out.count = value; break;
      case Kind::kSum: out.sum = value; break;
      case Kind::kZeroCount: out.zero_count = value; break;
      case Kind::kZeroThreshold: out.zero_threshold = value; break;
      case Kind::kBound: out.custom_bounds.push_back(value); break;
      default: {
        Buckets& side = kind == Kind::kPositive ? out.positive : out.negative;
        if (side.counts.empty()) {
          side.first = index;
          side.counts.reserve(static_cast<std::size_t>(columns.end() - column));
        }
        side.counts.resize(static_cast<std::size_t>(index - side.first));
        side.counts.push_back(value);
      }
    }
  }
  return has_count && Marker::of(marker).has_known_schema();
}

Result<Matrix> regrouped(Matrix fine, const TableView& view, HistogramWorkspace& workspace) {
  Regrouper floats(view.aggregate->op, fine.steps());
  GroupSums sums(*view.aggregate, fine.steps(), workspace);
  for (std::size_t row = 0; row < fine.rows(); ++row) {
    RETURN_IF_ERROR(sums.add(fine.labels(row), fine.values(row)));
    drop_histograms(fine.values(row));
    if (has_values(fine.values(row))) floats.add(view.output_of(fine.labels(row)), fine.values(row));
  }
  ASSIGN_OR_RETURN(Matrix coarse, floats.finish());
  return sums.finish(std::move(coarse));
}

}  // namespace

Matrix split_histograms(const Matrix& values, const HistogramPool& pool) {
  Matrix rows(values.steps());
  for (std::size_t row = 0; row < values.rows(); ++row) {
    const std::size_t own = rows.add_row(values.labels(row));
    std::map<Component, std::size_t> components;
    for (std::size_t step = 0; step < values.steps(); ++step) {
      const double value = values.row(row).values[step];
      rows.values(own)[step] = is_histogram(value) ? marker_of(pool[value]) : value;
      if (!is_histogram(value)) continue;
      for_each_component(pool[value], [&](Component component, double number) {
        const auto [place, is_new] = components.try_emplace(component);
        if (is_new) place->second = rows.add_row(component.labels_for(values.labels(row)));
        rows.values(place->second)[step] = number;
      });
    }
  }
  return rows;
}

Result<Matrix> join_histograms(const Matrix& rows, const TableView& view, HistogramWorkspace& workspace) {
  absl::flat_hash_map<Labels, Columns> columns_by_owner;
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    const Labels& labels = rows.labels(row);
    if (const std::optional<Component> component = Component::parse(labels.get(kComponentLabel)))
      columns_by_owner[labels.with(kComponentLabel, "")].emplace_back(*component,
                                                                      rows.row(row).values.data());
  }
  Matrix joined(rows.steps());
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    if (is_component(rows.labels(row))) continue;
    Columns& columns = columns_by_owner[rows.labels(row)];
    std::ranges::sort(columns, {}, &Columns::value_type::first);
    const std::span<double> out = joined.values(joined.add_row(rows.labels(row)));
    for (std::size_t step = 0; step < out.size(); ++step) {
      const double value = out[step] = rows.row(row).values[step];
      if (!is_histogram(value)) continue;
      out[step] =
          join_one(value, columns, step, workspace.pool->draft()) ? workspace.pool->keep() : kNotANumber;
    }
    RETURN_IF_ERROR(workspace.check());
  }
  if (!view.regrouping) return joined;
  ASSIGN_OR_RETURN(Matrix coarse, regrouped(std::move(joined), view, workspace));
  RETURN_IF_ERROR(workspace.check());
  return coarse;
}

}  // namespace sketchcar
