#include "promql/eval/sinks.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include "promql/functions/rows.h"
#include "promql/model/histogram_pool.h"

namespace sketchcar {
namespace {

constexpr std::size_t kPointsBetweenClaims = 1 << 14;
constexpr std::size_t kLongRow = 1 << 12;

}  // namespace

Result<Matrix> RowCollector::finish(Doubt doubt) {
  matrix_.doubt = doubt;
  return std::move(matrix_);
}

void LimitedSink::accept(const Labels& labels, const Row& row) {
  if (allowance_.is_spent()) return;
  collector_.accept(labels, row);
  count(row.values.size());
}

void LimitedSink::accept_in(const KnownGroup& group, const Row& row) {
  if (allowance_.is_spent()) return;
  groups_->accept_in(group, row);
  count(row.values.size());
}

void LimitedSink::count(std::size_t points) {
  points_since_check_ += points;
  if (points_since_check_ < kPointsBetweenClaims) return;
  points_since_check_ = 0;
  static_cast<void>(claim());  // A refusal spends the allowance.
}

Status LimitedSink::claim() {
  RETURN_IF_ERROR(allowance_.check_points(collector_.points_held(), 1));
  return claim_.resize(collector_.bytes_needed());
}

Result<Matrix> LimitedSink::finish(Doubt doubt) {
  RETURN_IF_ERROR(claim());
  return collector_.finish(doubt);
}

struct NamingSink::Seen {
  absl::flat_hash_set<Labels> labels;
};

NamingSink::NamingSink(const WindowCall& window, RowSink& next, Notes& notes)
    : window_(window),
      next_(next),
      notes_(notes),
      seen_(window.may_collide() ? std::make_unique<Seen>() : nullptr),
      expects_counter_(window.function->name == "rate" || window.function->name == "increase") {}

NamingSink::~NamingSink() = default;

void NamingSink::accept(const Labels& labels, const Row& row) {
  if (window_.function->keeps_metric_name) return next_.accept(labels, row);
  const auto is_float = [](double value) { return !is_absent(value) && !is_histogram(value); };
  if (expects_counter_ && labels.metric_name() != checked_name_ && std::ranges::any_of(row.values, is_float))
    notes_.check_counter(checked_name_ = labels.metric_name());
  const Labels nameless = labels.without_name();
  if (seen_ && has_values(row.values) && !seen_->labels.insert(nameless).second) saw_collision_ = true;
  next_.accept(nameless, row);
}

// Rows may pass it by only where it would neither change their groups nor find anything to report.
GroupSink* NamingSink::by_group() {
  GroupSink* const groups = next_.by_group();
  if (groups == nullptr || window_.function->keeps_metric_name) return groups;
  if (seen_ || window_.selector == nullptr) return nullptr;
  if (std::ranges::count(groups->grouping().labels, kNameLabel) > 0) return nullptr;
  if (!expects_counter_) return groups;
  const auto names = window_.selector->metric_names();
  return names && std::ranges::all_of(*names, is_named_like_counter) ? groups : nullptr;
}

SubquerySink::SubquerySink(const WindowFunction& function, const Windows& windows, const Grid& inner,
                           RowSink& next, Allowance& allowance)
    : function_(function),
      windows_(windows),
      inner_step_(inner.step),
      next_(next),
      allowance_(allowance),
      has_long_rows_(inner.count >= kLongRow),
      times_(inner.count) {
  for (std::size_t step = 0; step < inner.count; ++step) times_[step] = inner.at(step);
  over_all_steps_.place(windows, times_);
}

void SubquerySink::accept(const Labels& labels, const Row& row) {
  if (has_long_rows_ && !allowance_.check().ok()) return;
  apply(row.values, values_);
  if (row.is_exact() || function_.interval_rule == IntervalRule::kIgnoresValues) {
    return next_.accept(labels, {values_});
  }
  apply(row.low, low_);
  apply(row.high, high_);
  const Row result{values_, low_, high_};
  is_sound_ = is_sound_ && check_intervals(result).ok();
  next_.accept(labels, result);
}

void SubquerySink::apply(std::span<const double> column, std::vector<double>& out) {
  out.resize(windows_.ends.count);
  if (count_stale_markers(column) == 0) return function_.over_placed({times_, column}, over_all_steps_, out);
  present_.resize(column.size());
  std::size_t size = 0;
  for (std::size_t step = 0; step < column.size(); ++step) {
    present_.times()[size] = times_[step];
    present_.values()[size] = column[step];
    size += is_absent(column[step]) ? 0 : 1;
  }
  function_.over_samples(present_.span().slice(0, size), windows_, out);
}

Result<Doubt> SubquerySink::doubt(Doubt inner) const {
  if (!is_sound_ || (inner.rank > 0 && function_.interval_rule != IntervalRule::kIgnoresValues)) {
    return uncertified("a subquery's result");
  }
  const Millis most_points = windows_.dialect.reach(windows_.length) / inner_step_ + 1;
  return Doubt{.delta = union_bound(inner.delta, static_cast<std::size_t>(most_points))};
}

}  // namespace sketchcar
