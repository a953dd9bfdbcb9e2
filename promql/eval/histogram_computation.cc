// The part of Evaluation that computes a node whose operands may hold native histograms.

#include "promql/eval/evaluation.h"
#include "promql/eval/sinks.h"
#include "promql/eval/traits.h"
#include "promql/functions/native/group_sums.h"
#include "promql/functions/native/mixed_windows.h"
#include "promql/functions/native/operators.h"
#include "promql/functions/native/readouts.h"
#include "promql/functions/operators.h"
#include "promql/functions/rows.h"
#include "promql/functions/statistics.h"
#include "promql/parser/inspect.h"
#include "promql/parser/vocabulary.h"

namespace sketchcar {
namespace {

bool may_skip_buckets(const Expr& expr) {
  return reads_only_totals(expr) ||
         std::ranges::any_of(children(expr), [](const ExprPtr& child) { return may_skip_buckets(*child); });
}

/// One row of a subquery's inner expression.
class SubqueryRow final : public MixedSeries {
 public:
  SubqueryRow(std::span<const double> values, const Grid& grid, const HistogramPool& pool) : pool_(pool) {
    for (std::size_t step = 0; step < grid.count; ++step) {
      if (!is_absent(values[step])) present_.push_back({grid.at(step), values[step]});
    }
    samples = present_.span();
    for (std::uint32_t index = 1; index < samples.size(); ++index) breaks.push_back(index);
  }

  void load(std::size_t index, bool /*with_buckets*/, Histogram& out) const override {
    out = pool_[samples.values[index]];
  }

 private:
  const HistogramPool& pool_;
  SampleBuffer present_;
};

class VisitingSink final : public RowSink {
 public:
  explicit VisitingSink(Evaluation::VisitRow visit) : visit_(visit) {}

  void accept(const Labels& labels, const Row& row) override {
    if (status.ok()) status = visit_(labels, row.values);
  }

  Status status;

 private:
  Evaluation::VisitRow visit_;
};

}  // namespace

HistogramWorkspace& Evaluation::histograms() {
  if (!histograms_) {
    // Any query may read a table.
    const bool is_shared = query_.use == Query::Use::kTable && result_has_histograms_;
    histograms_.emplace(query_.dialect, is_shared || may_skip_buckets(*query_.expr), notes_, allowance_);
    histograms_->has_upstream = must_equal_upstream();
  }
  return *histograms_;
}

Result<Matrix> Evaluation::apply_to_histograms(const Route& route, const Grid& grid) {
  if (!query_.dialect.since(3, 5) && !(route.window && ignores_values(*route.window->function)))
    return Error{ErrorCode::kUnsupported, "native histograms are evaluated locally from Prometheus 3.5 on"};
  if (route.minds_thresholds)
    return Error{ErrorCode::kInexact, "the last digits of a value decide a threshold"};
  const auto* call = route.expr->as<Call>();
  Result<Matrix> result = route.window                  ? apply_window(route, grid)
                          : route.expr->as<Aggregate>() ? aggregate_histograms(route, grid)
                          : call != nullptr && find_readout(call->function)
                              ? read_out(route, grid)
                              : operate_on_histograms(route, grid);
  if (result.ok()) RETURN_IF_ERROR(histograms().check());
  return result;
}

Result<Matrix> Evaluation::beside_histograms(const Route& route, const Grid& grid) {
  ASSIGN_OR_RETURN(Matrix matrix, evaluate(route, grid));
  if (!matrix.is_exact() || matrix.doubt.rank > 0) return uncertified("an operation on histograms");
  // Any NaN may be written as a sample, even one that looks like a stand-in.
  if (!route.has_histograms)
    map_values(matrix, [](double value, std::size_t) { return std::isnan(value) ? kNotANumber : value; });
  return matrix;
}

Status Evaluation::visit_rows(const Route& route, const Grid& grid, VisitRow visit, GroupSums* sums) {
  if (route.window && route.has_histograms && query_.dialect.since(3, 5) && is_computed(route, grid) &&
      (!route.window->is_anchored() || grid.count == 1)) {
    VisitingSink sink(visit);
    RETURN_IF_ERROR(stream_window(
        route, grid, sink, {.outlasts_row = false, .sums = route.window->may_collide() ? nullptr : sums}));
    return sink.status;
  }
  ASSIGN_OR_RETURN(const Matrix matrix, beside_histograms(route, grid));
  Claim claim(&allowance_);
  RETURN_IF_ERROR(claim.resize(bytes_of(matrix)));
  for (std::size_t row = 0; row < matrix.rows(); ++row)
    RETURN_IF_ERROR(visit(matrix.labels(row), matrix.row(row).values));
  return {};
}

Result<Doubt> Evaluation::stream_mixed(const Route& route, const Grid& grid, const Windows& windows,
                                       RowSink& sink, HistogramUse use) {
  const WindowCall& window = *route.window;
  HistogramWorkspace& workspace = histograms();
  use.needs_buckets = route.needs_buckets || window.selector == nullptr;
  std::vector<double> values(windows.ends.count);
  // A stretch bounds the memory for a long range.
  constexpr Millis kStretch = 6 * kHour;
  const std::size_t stride =
      window.selector == nullptr
          ? values.size()
          : static_cast<std::size_t>(std::max(kStretch, 2 * windows.length) / windows.ends.step + 1);
  std::size_t kept = 0;
  const auto take = [&](const Labels& labels, std::size_t stretch, const MixedSeries& series) {
    if (stretch == 0) kept = workspace.pool->size();
    const std::size_t first = stretch * stride;
    const Windows slice = windows.slice(first, stride);
    over_mixed(*window.function, series, labels, slice, first, use, workspace,
               std::span(values).subspan(first, slice.ends.count));
    if (first + stride >= values.size()) {
      if (has_values(values)) sink.accept(labels, {values});
      if (!use.outlasts_row) workspace.pool->keep_first(kept);
    }
    return workspace.check();
  };
  if (window.selector != nullptr) {
    MixedRead request{{*window.selector, *window.function, windows, &allowance_},
                      needs_of(*window.function, use, workspace)};
    if (!route.partly_local.contains(grid.span())) return source_.explain_gap(request);
    for (std::size_t first = 0; first < values.size(); first += stride)
      request.stretches.push_back(windows.slice(first, stride));
    const Status read = source_.read_mixed(request, take);
    return read.ok() ? Result<Doubt>(Doubt{}) : after_failed_read(route, windows, read.error());
  }

  const Grid inner = window.inner_grid(windows);
  if (inner.count == 0) return Doubt{};
  if (inner.count > kMostSteps)
    return make_error(ErrorCode::kTooLarge, "a subquery has more than {} steps", kMostSteps);
  ASSIGN_OR_RETURN(const Matrix rows, beside_histograms(route.operands.back(), inner));
  Claim claim(&allowance_);
  RETURN_IF_ERROR(claim.resize(bytes_of(rows) + bytes_of(6, inner.count)));
  // It takes a sample's word that it follows no reset, though the subquery has skipped some before it.
  if (minds_resets(*window.function) && !query_.dialect.since(3, 6))
    workspace.give_up("in Prometheus 3.5, whether a subquery sees the resets of histograms");
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    const auto is_rough = [&](double value) {
      return is_histogram(value) && (*workspace.pool)[value].is_rough();
    };
    if (compares_samples(*window.function) && std::ranges::any_of(rows.row(row).values, is_rough))
      workspace.give_up("how two sums of histograms differ");
    RETURN_IF_ERROR(take(rows.labels(row), 0, SubqueryRow(rows.row(row).values, inner, *workspace.pool)));
  }
  return Doubt{};
}

Result<Matrix> Evaluation::aggregate_histograms(const Route& route, const Grid& grid) {
  const Aggregate& aggregate = *route.expr->as<Aggregate>();
  if (aggregate.op == AggregateOp::kLimitk) return apply_limit(route, grid);
  const bool adds = aggregates_with(*route.expr, AggregateOp::kSum, AggregateOp::kAvg);
  const bool counts = aggregates_with(*route.expr, AggregateOp::kCount, AggregateOp::kGroup);
  ASSIGN_OR_RETURN(const Matrix parameter, parameter_of(route, grid));
  ASSIGN_OR_RETURN(
      const std::unique_ptr<Collector> aggregator,
      make_aggregator(aggregate, grid.count, scalar_values(parameter), query_.dialect, &allowance_));
  LimitedSink floats(*aggregator, allowance_);
  GroupSums sums(aggregate, grid.count, histograms());
  std::vector<double> rest;
  const auto take = [&](const Labels& labels, std::span<const double> values) -> Status {
    rest.assign(values.begin(), values.end());
    const bool has_histograms = !counts && drop_histograms(rest);
    if (has_values(rest)) floats.accept(labels, {rest});
    if (!has_histograms) return {};
    if (adds) return sums.add(labels, values);
    if (aggregate.op == AggregateOp::kCountValues)
      return Error{ErrorCode::kUnsupported, "count_values of native histograms is not evaluated locally"};
    notes_.inform(fmt::format("ignored histogram in {} aggregation", spelling(aggregate.op)));
    return {};
  };
  RETURN_IF_ERROR(visit_rows(route.operands.back(), grid, take, adds ? &sums : nullptr));
  ASSIGN_OR_RETURN(Matrix result, floats.finish({}));
  return adds ? sums.finish(std::move(result)) : std::move(result);
}

Result<Matrix> Evaluation::read_out(const Route& route, const Grid& grid) {
  const ReadoutFunction readout = find_readout(route.expr->as<Call>()->function);
  std::vector<Matrix> arguments;
  for (const Route& scalar : std::span(route.operands).first(route.operands.size() - 1)) {
    ASSIGN_OR_RETURN(arguments.emplace_back(), beside_histograms(scalar, grid));
  }
  HistogramWorkspace& workspace = histograms();
  Matrix natives(grid.count);
  Matrix classics(grid.count);
  Claim claim(&allowance_);
  TimeSet doubtful;
  std::vector<double> floats;
  const auto take = [&](const Labels& labels, std::span<const double> values) {
    floats.assign(values.begin(), values.end());
    const bool has_histograms = drop_histograms(floats);
    if (has_values(floats)) classics.accept(labels, {floats});
    const std::span<double> out =
        has_histograms ? natives.values(natives.add_row(labels)) : std::span<double>();
    for (std::size_t step = 0; step < out.size(); ++step) {
      if (!is_histogram(values[step])) continue;
      std::array<double, 2> scalars{};
      for (std::size_t i = 0; i < arguments.size(); ++i) scalars[i] = arguments[i].values(0)[step];
      const Readout read = readout((*workspace.pool)[values[step]], scalars, workspace);
      out[step] = std::isnan(read.value) ? kNotANumber : read.value;
      if (read.is_in_doubt) doubtful.add({grid.at(step), grid.at(step) + grid.step - 1});
    }
    return claim.resize_for(natives.rows() + classics.rows(), grid.count);
  };
  RETURN_IF_ERROR(visit_rows(route.operands.back(), grid, take));
  if (!doubtful.empty() && must_equal_upstream()) {
    failures_.doubtful_steps[route.expr].add(doubtful);
    has_new_failure_ = upstream_ != nullptr;
    return Error{ErrorCode::kUnsupported,
                 "the last digits of a histogram decide which of its buckets counts"};
  }

  arguments.push_back(std::move(classics));
  ASSIGN_OR_RETURN(const Matrix of_classics, plain_operation_of(*route.expr, grid)(arguments));
  ASSIGN_OR_RETURN(Matrix result, drop_names(std::move(natives)));
  if (of_classics.rows() == 0) return result;
  for (std::size_t row = 0; row < of_classics.rows(); ++row)
    result.accept(of_classics.labels(row), of_classics.row(row));
  if (Result<Matrix> merged = merge_duplicates(std::move(result)); merged.ok()) return merged;
  return Error{ErrorCode::kUnsupported, "a classic and a native histogram have the same labels"};
}

Result<Matrix> Evaluation::operate_on_histograms(const Route& route, const Grid& grid) {
  const Expr& expr = *route.expr;
  std::vector<Matrix> operands;
  Claim claim(&allowance_);
  for (const Route& operand : route.operands) {
    ASSIGN_OR_RETURN(operands.emplace_back(), beside_histograms(operand, grid));
    RETURN_IF_ERROR(claim.add(2 * bytes_of(operands.back())));
  }
  HistogramWorkspace& workspace = histograms();
  if (const auto* binary = expr.as<Binary>())
    return apply_binary(*binary, operands[0], operands[1], query_.dialect, allowance_, &workspace);
  if (expr.as<Negation>()) {
    // Negating the floats turns a stand-in back into one.
    map_values(operands[0], [&](double value, std::size_t) {
      return is_histogram(value) ? -negate_histogram(value, workspace) : value;
    });
  } else if (!route.has_histograms && !calls(expr, "absent", "timestamp")) {
    for_each_column(operands[0], drop_histograms);
  }
  return plain_operation_of(expr, grid)(operands);
}

}  // namespace sketchcar
