#include "precompute/global/stream_plan.h"

#include <xxhash.h>

#include <set>

#include "precompute/files/parse_message.h"
#include "precompute/global/frames.pb.h"
#include "precompute/leaves.h"
#include "precompute/sketches/bounds.h"
#include "precompute/tables/family_shapes.h"
#include "precompute/tables/table_view.h"
#include "promql/eval/evaluator.h"
#include "promql/parser/parser.h"
#include "promql/parser/printer.h"

namespace sketchcar {
namespace {

constexpr Millis kLongest = 3650 * kDay;
/// An edge keeps this much of a metric that only the hub asks for, so that retries are recognised.

std::uint64_t nonzero_hash(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()) | 1; }

/// Ids are hashes of this, so each field is set even if it is zero.
frames::Stream meaning_of(const StreamPlan& stream) {
  const SketchParams& sketch = stream.sketch;
  frames::Stream out;
  out.set_kind(static_cast<int>(stream.kind));
  out.set_expr(to_promql(*stream.expr));
  out.set_length(stream.length);
  out.set_parts(stream.parts);
  out.set_family(static_cast<int>(sketch.family));
  out.set_alpha(sketch.alpha);
  out.set_k(sketch.k);
  out.set_precision(sketch.precision);
  out.set_width(sketch.width);
  out.set_depth(sketch.depth);
  out.set_delta(sketch.delta);
  out.set_seed(static_cast<std::int64_t>(sketch.seed));
  return out;
}

bool has_sound_shape(const StreamPlan& stream) {
  const Family family = stream.sketch.family;
  if (family != Family::kExact && !local_error(stream.sketch)) return false;
  const bool is_quantile_sketch = family == Family::kDDSketch || family == Family::kKll;
  const std::vector<Leaf> leaves = leaves_of(*stream.expr, stream.length, {});
  const auto is_plain = [](const Leaf& leaf) {
    return leaf.function != nullptr && !leaf.is_anchored && leaf.selector->metric_names();
  };
  if (leaves.empty() || !std::ranges::all_of(leaves, is_plain) || stream.expr->type != ValueType::kVector)
    return false;
  if (stream.kind == StreamKind::kPoints) {
    const auto* aggregate = stream.expr->as<Aggregate>();
    if (family == Family::kExact) return aggregate == nullptr || is_regroupable(aggregate->op);
    return (is_quantile_sketch && family_can_hold(stream.sketch, *stream.expr));
  }
  if (leaves.size() != 1 || leaves[0].selector->metric_names()->size() != 1) return false;
  if (stream.kind == StreamKind::kSeriesWindows) return family == Family::kExact || is_quantile_sketch;
  return innermost_aggregate(*stream.expr) != nullptr && !is_quantile_sketch &&
         (family == Family::kExact) == (stream.kind == StreamKind::kGroupWindows);
}

Result<StreamPlan> decode_stream(const frames::Stream& in, PrometheusVersion version) {
  const auto is_within = [](std::int64_t value, std::int64_t least, std::int64_t most) {
    return least <= value && value <= most;
  };
  const Error unsound =
      make_error(ErrorCode::kCorrupt, "the hub's plan for {} cannot be followed", in.expr());
  const Result<ExprPtr> expr = parse_query(in.expr(), version);
  if (!expr.ok() || !check_supported(**expr, {version}).ok() ||
      !is_within(in.kind(), 0, static_cast<int>(StreamKind::kSketchWindows)) ||
      !is_within(in.family(), 0, kFamilyNames.size() - 1) || !is_within(in.length(), 1, kLongest) ||
      !is_within(in.history(), 0, kLongest) || !is_within(in.parts(), 0, kAllParts) ||
      !(in.max_epsilon() >= 0 && in.max_epsilon() <= 1)) {
    return unsound;
  }
  const StreamPlan stream{.kind = static_cast<StreamKind>(in.kind()),
                          .expr = *expr,
                          .length = in.length(),
                          .parts = static_cast<SummaryParts>(in.parts()),
                          .sketch = {.family = static_cast<Family>(in.family()),
                                     .alpha = in.alpha(),
                                     .k = static_cast<std::uint32_t>(in.k()),
                                     .precision = static_cast<std::uint32_t>(in.precision()),
                                     .width = static_cast<std::uint32_t>(in.width()),
                                     .depth = static_cast<std::uint32_t>(in.depth()),
                                     .delta = in.delta(),
                                     .seed = static_cast<std::uint64_t>(in.seed())},
                          .max_epsilon = in.max_epsilon(),
                          .history = in.history()};
  if (!has_sound_shape(stream)) return unsound;
  return stream;
}

}  // namespace

std::uint64_t StreamPlan::id() const { return nonzero_hash(meaning_of(*this).SerializeAsString()); }

std::uint64_t StreamPlan::subject() const {
  const Aggregate* aggregate = innermost_aggregate(*expr);
  if (kind == StreamKind::kPoints || aggregate == nullptr) return id();
  const ExprPtr groups =
      make_expr(Aggregate{AggregateOp::kSum, aggregate->grouping, nullptr, aggregate->inner});
  return nonzero_hash(to_promql(*groups));
}

std::uint64_t HubPlan::id() const { return nonzero_hash(encode()); }

std::string HubPlan::encode() const {
  frames::Plan out;
  out.set_prometheus_major(version.major);
  out.set_prometheus_minor(version.minor);
  for (const StreamPlan& stream : streams) {
    frames::Stream& one = *out.add_streams() = meaning_of(stream);
    one.set_max_epsilon(stream.max_epsilon);
    one.set_history(stream.history);
  }
  return out.SerializeAsString();
}

Result<HubPlan> HubPlan::decode(std::string_view bytes) {
  ASSIGN_OR_RETURN(const auto in, parse_message<frames::Plan>(bytes));
  HubPlan plan;
  ASSIGN_OR_RETURN(plan.version, PrometheusVersion::parse(
                                     fmt::format("{}.{}", in.prometheus_major(), in.prometheus_minor())));
  std::set<std::uint64_t> ids;
  for (const frames::Stream& stream : in.streams()) {
    ASSIGN_OR_RETURN(plan.streams.emplace_back(), decode_stream(stream, plan.version));
    if (!ids.insert(plan.streams.back().id()).second)
      return make_error(ErrorCode::kCorrupt, "the hub's plan has {} twice", stream.expr());
  }
  return plan;
}

void add_streams(Plan& plan, const HubPlan& hub_plan, Millis buffer, const Dialect& dialect) {
  for (const StreamPlan& stream : hub_plan.streams) {
    const Millis history = std::min(buffer, stream.history);
    plan.tables.push_back(
        {.expr = stream.expr, .step = stream.length, .history = history, .stream = stream.id()});
    for (const Leaf& leaf : leaves_of(*stream.expr, stream.length, dialect)) {
      for (const std::string& name : leaf.selector->metric_names().value_or(std::vector<std::string>())) {
        auto metric = std::ranges::find(plan.metrics, name, &MetricPlan::name);
        if (metric == plan.metrics.end()) metric = plan.metrics.insert(metric, {name});
        metric->history = std::max(metric->history, history + leaf.farthest);
      }
    }
  }
}

const Aggregate* innermost_aggregate(const Expr& expr) {
  const auto* aggregate = expr.as<Aggregate>();
  if (aggregate == nullptr) return nullptr;
  const Aggregate* deeper = innermost_aggregate(*aggregate->inner);
  return deeper != nullptr ? deeper : aggregate;
}

ExprPtr over_range(std::string function, Selector selector, Millis length) {
  const ExprPtr range = make_expr(RangeSelector{std::move(selector), length}, ValueType::kMatrix);
  return make_expr(Call{std::move(function), {range}});
}

ExprPtr with_ranges(const ExprPtr& expr, const std::function<Millis(const RangeSelector&)>& length_of) {
  if (const auto* range = expr->as<RangeSelector>()) {
    return make_expr(RangeSelector{range->selector, length_of(*range), range->shift}, expr->type);
  }
  std::vector<ExprPtr> operands = children(*expr);
  for (ExprPtr& operand : operands) operand = with_ranges(operand, length_of);
  return operands.empty() ? expr : with_children(*expr, std::move(operands));
}

ExprPtr keeping_apart(const ExprPtr& expr, const std::vector<std::string>& labels) {
  if (expr->as<Aggregate>() == nullptr || labels.empty()) return expr;
  Aggregate aggregate = *expr->as<Aggregate>();
  std::set<std::string> listed(aggregate.grouping.labels.begin(), aggregate.grouping.labels.end());
  for (const std::string& label : labels) {
    if (aggregate.grouping.without) {
      listed.erase(label);
    } else {
      listed.insert(label);
    }
  }
  aggregate.grouping.labels.assign(listed.begin(), listed.end());
  return make_expr(std::move(aggregate));
}

}  // namespace sketchcar
