#include "precompute/global/stream_plan.h"

#include <xxhash.h>

#include <set>

#include "precompute/files/message.h"
#include "precompute/leaves.h"
#include "precompute/sketches/bounds.h"
#include "precompute/tables/family_shapes.h"
#include "precompute/tables/table_view.h"
#include "promql/eval/evaluator.h"
#include "promql/parser/parser.h"
#include "promql/parser/printer.h"

namespace sketchcar {
namespace {

// The field numbers of frames.proto.
enum PlanField : std::uint32_t { kMajor = 1, kMinor, kStreams };
enum StreamField : std::uint32_t {
  kKind = 1,
  kExpr,
  kLength,
  kParts,
  kFamily,
  kAlpha,
  kK,
  kPrecision,
  kWidth,
  kDepth,
  kDelta,
  kSeed,
  kMaxEpsilon,
  kHistory,
};

constexpr Millis kLongest = 3650 * kDay;
/// An edge keeps this much of a metric that only the hub asks for, so that retries are recognised.
constexpr Millis kLeastSampleRetention = 10 * kMinute;

std::uint64_t nonzero_hash(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()) | 1; }

MessageWriter meaning_of(const StreamPlan& stream) {
  const SketchParams& sketch = stream.sketch;
  MessageWriter out;
  out.integer(kKind, static_cast<int>(stream.kind)).bytes(kExpr, to_promql(*stream.expr));
  out.integer(kLength, stream.length).integer(kParts, stream.parts);
  out.integer(kFamily, static_cast<int>(sketch.family)).real(kAlpha, sketch.alpha).integer(kK, sketch.k);
  out.integer(kPrecision, sketch.precision).integer(kWidth, sketch.width).integer(kDepth, sketch.depth);
  out.real(kDelta, sketch.delta).integer(kSeed, static_cast<std::int64_t>(sketch.seed));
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

Result<StreamPlan> decode_stream(const Message& in, PrometheusVersion version) {
  const auto is_within = [&in](std::uint32_t field, std::int64_t least, std::int64_t most) {
    return least <= in.integer(field) && in.integer(field) <= most;
  };
  const auto whole = [&in](std::uint32_t field) { return static_cast<std::uint32_t>(in.integer(field)); };
  const Error unsound =
      make_error(ErrorCode::kCorrupt, "the hub's plan for {} cannot be followed", in.bytes(kExpr));
  const Result<ExprPtr> expr = parse_query(in.bytes(kExpr), version);
  if (!expr.ok() || !check_supported(**expr, {version}).ok() ||
      !is_within(kKind, 0, static_cast<int>(StreamKind::kSketchWindows)) ||
      !is_within(kFamily, 0, kFamilyNames.size() - 1) || !is_within(kLength, 1, kLongest) ||
      !is_within(kHistory, 0, kLongest) || !is_within(kParts, 0, kAllParts) ||
      !(in.real(kMaxEpsilon) >= 0 && in.real(kMaxEpsilon) <= 1)) {
    return unsound;
  }
  const StreamPlan stream{.kind = static_cast<StreamKind>(in.integer(kKind)),
                          .expr = *expr,
                          .length = in.integer(kLength),
                          .parts = static_cast<SummaryParts>(in.integer(kParts)),
                          .sketch = {.family = static_cast<Family>(in.integer(kFamily)),
                                     .alpha = in.real(kAlpha),
                                     .k = whole(kK),
                                     .precision = whole(kPrecision),
                                     .width = whole(kWidth),
                                     .depth = whole(kDepth),
                                     .delta = in.real(kDelta),
                                     .seed = static_cast<std::uint64_t>(in.integer(kSeed))},
                          .max_epsilon = in.real(kMaxEpsilon),
                          .history = in.integer(kHistory)};
  if (!has_sound_shape(stream)) return unsound;
  return stream;
}

}  // namespace

std::uint64_t StreamPlan::id() const { return nonzero_hash(meaning_of(*this).encoded()); }

std::uint64_t StreamPlan::subject() const {
  const Aggregate* aggregate = innermost_aggregate(*expr);
  if (kind == StreamKind::kPoints || aggregate == nullptr) return id();
  const ExprPtr groups =
      make_expr(Aggregate{AggregateOp::kSum, aggregate->grouping, nullptr, aggregate->inner});
  return nonzero_hash(to_promql(*groups));
}

std::uint64_t HubPlan::id() const { return nonzero_hash(encode()); }

std::string HubPlan::encode() const {
  MessageWriter out;
  out.integer(kMajor, version.major).integer(kMinor, version.minor);
  for (const StreamPlan& stream : streams) {
    out.message(kStreams,
                meaning_of(stream).real(kMaxEpsilon, stream.max_epsilon).integer(kHistory, stream.history));
  }
  return out.encoded();
}

Result<HubPlan> HubPlan::decode(std::string_view bytes) {
  ASSIGN_OR_RETURN(const Message in, Message::parse(bytes));
  HubPlan plan;
  ASSIGN_OR_RETURN(plan.version,
                   PrometheusVersion::parse(fmt::format("{}.{}", in.integer(kMajor), in.integer(kMinor))));
  ASSIGN_OR_RETURN(const std::vector<Message> streams, in.all_messages(kStreams));
  std::set<std::uint64_t> ids;
  for (const Message& stream : streams) {
    ASSIGN_OR_RETURN(plan.streams.emplace_back(), decode_stream(stream, plan.version));
    if (!ids.insert(plan.streams.back().id()).second)
      return make_error(ErrorCode::kCorrupt, "the hub's plan has {} twice", stream.bytes(kExpr));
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
        if (metric == plan.metrics.end())
          metric = plan.metrics.insert(metric, {name, 0, kLeastSampleRetention});
        metric->history = std::max({metric->history, metric->sample_retention, history + leaf.farthest});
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
