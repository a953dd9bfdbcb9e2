#include "promql/functions/native/group_sums.h"

#include <absl/container/flat_hash_map.h>

#include "promql/functions/window/scans.h"
#include "promql/model/cpu_dispatch.h"

namespace sketchcar {
namespace {

SKETCHCAR_CPU_CLONES void add_column(std::span<const double> more, double* __restrict sums) {
  for (std::size_t step = 0; step < more.size(); ++step) sums[step] += more[step];
}

}  // namespace

GroupSums::Group* GroupSums::group_of(const Labels& labels) {
  if (workspace_.allowance.is_spent()) return nullptr;
  const std::size_t number = index_.add(labels);
  if (number < groups_.size()) return &groups_[number];
  bytes_ += bytes_of(1, steps_) + steps_ * sizeof(Sum);
  if (!claim_.resize(bytes_).ok()) return nullptr;
  return &groups_.emplace_back(Group{group_labels(labels, aggregate_.grouping), std::vector<Sum>(steps_)});
}

void GroupSums::add_term(const Histogram& term, std::size_t count, std::string_view metric_name, Sum& sum) {
  if (sum.is_void) return;
  bytes_ -= sum.total.memory_bytes();
  if (sum.count == 0) {
    sum.total = term;
  } else {
    sum.is_void = !workspace_.add(sum.total, term, {"aggregation", metric_name});
  }
  sum.count += count;
  bytes_ += sum.total.memory_bytes();
}

Status GroupSums::add(const Labels& labels, std::span<const double> values) {
  Group* const group = group_of(labels);
  for (std::size_t step = 0; step < steps_ && group != nullptr; ++step) {
    if (is_histogram(values[step]))
      add_term((*workspace_.pool)[values[step]], 1, labels.metric_name(), group->by_step[step]);
  }
  return claim_.resize(bytes_);
}

void GroupSums::add_rates(const Labels& labels, const PlainRates& rates) {
  Group* const group = group_of(labels);
  if (group == nullptr) return;
  const Histogram& layout = rates.layout;
  auto sums = std::ranges::find_if(group->rates, [&](const RateSums& known) {
    return known.layout.schema == layout.schema && known.layout.zero_threshold == layout.zero_threshold &&
           known.layout.custom_bounds == layout.custom_bounds;
  });
  if (sums == group->rates.end()) {
    sums = group->rates.insert(sums, {layout, std::vector<std::uint32_t>(steps_)});
    bytes_ += layout.memory_bytes() + steps_ * sizeof(std::uint32_t);
  }
  const std::size_t count = rates.from.size();
  for (std::uint32_t& terms : std::span(sums->terms).subspan(rates.first_step, count)) ++terms;
  scratch_.resize(count);
  for (const HistogramColumn& column : rates.columns) {
    // A bucket that ends empty has been so all along.
    if (column.is_bucket() && (!rates.with_buckets || column.values[rates.to[count - 1] - 1] == 0)) continue;
    std::vector<double>& column_sums = sums->columns[{column.role, column.index}];
    if (column_sums.empty()) {
      bytes_ += steps_ * sizeof(double);
      if (!claim_.resize(bytes_).ok()) return;
      column_sums.resize(steps_);
    }
    scale_changes(column.values, rates.from, rates.to, rates.factors, 0, scratch_.data());
    add_column(scratch_, &column_sums[rates.first_step]);
  }
}

void GroupSums::add_up(const RateSums& rates, Group& group) {
  std::vector<HistogramColumn> columns;
  columns.reserve(rates.columns.size());
  for (const auto& [key, values] : rates.columns) columns.push_back({key.first, key.second, values.data()});
  Histogram term = rates.layout;
  term.is_gauge = term.is_compact = true;
  term.may_follow_reset = false;
  for (std::size_t step = 0; step < steps_; ++step) {
    term.terms = rates.terms[step];
    if (term.terms == 0) continue;
    read_columns(columns, step, /*with_buckets=*/true, term);
    add_term(term, term.terms, {}, group.by_step[step]);
  }
}

Result<Matrix> GroupSums::finish(Matrix floats) {
  RETURN_IF_ERROR(workspace_.allowance.check());
  absl::flat_hash_map<Labels, std::size_t> rows;
  for (std::size_t row = 0; row < floats.rows(); ++row) rows.emplace(floats.labels(row), row);
  for (Group& group : groups_) {
    for (const RateSums& rates : std::exchange(group.rates, {})) add_up(rates, group);
    RETURN_IF_ERROR(claim_.resize(bytes_));
    const auto found = rows.find(group.labels);
    const std::span<double> values =
        floats.values(found != rows.end() ? found->second : floats.add_row(group.labels));
    for (std::size_t step = 0; step < steps_; ++step) {
      Sum& sum = group.by_step[step];
      if (sum.count == 0) continue;
      const bool is_mixed = !is_absent(std::exchange(values[step], absent_value()));
      if (is_mixed) workspace_.notes.warn("encountered a mix of histograms and floats for aggregation");
      if (is_mixed || sum.is_void) continue;
      if (aggregate_.op == AggregateOp::kAvg) workspace_.take_mean(sum.total, sum.count);
      sum.total.is_compact = true;
      workspace_.pool->draft() = std::move(sum.total);
      values[step] = workspace_.pool->keep();
    }
  }
  RETURN_IF_ERROR(claim_.resize(0));
  return floats;
}

}  // namespace sketchcar
