#include "precompute/global/part_plan.h"

#include <xxhash.h>

#include "precompute/global/wire.pb.h"
#include "precompute/leaves.h"
#include "precompute/sketches/bounds.h"
#include "precompute/sketches/packed_labels.h"
#include "precompute/sketches/packing.h"
#include "promql/parser/inspect.h"
#include "promql/parser/parser.h"
#include "promql/parser/printer.h"

namespace sketchcar {
namespace {

constexpr Millis kLongest = 36'500 * kDay;

bool has_shape_of_windows(const PartPlan& plan) {
  const Family family = plan.sketch.family;
  const bool is_quantile = family == Family::kDDSketch || family == Family::kKll;
  const std::vector<Leaf> leaves = leaves_of(*plan.expr, plan.length, {});
  if (leaves.size() != 1 || leaves[0].function == nullptr || family > Family::kHll) return false;
  if (plan.kind == PartKind::kSeriesWindows) return family == Family::kExact || is_quantile;
  return innermost_aggregate(*plan.expr) != nullptr && !is_quantile &&
         (family == Family::kExact) == (plan.kind == PartKind::kGroupWindows);
}

}  // namespace

std::uint64_t PartPlan::id() const {
  wire::Part meaning;
  write(meaning);
  meaning.clear_max_epsilon();
  meaning.clear_history();
  const std::string bytes = meaning.SerializeAsString();
  return XXH3_64bits(bytes.data(), bytes.size());
}

TimeRange PartPlan::extent_of(TimeRange range) const {
  return {ceil_to(range.first, length), floor_to(range.last, length) + length - 1};
}

void PartPlan::write(wire::Part& out) const {
  out.set_kind(static_cast<int>(kind));
  out.set_expr(to_promql(*expr));
  out.set_length(length);
  out.set_parts(parts);
  wire::Sketch& params = *out.mutable_sketch();
  params.set_family(static_cast<int>(sketch.family));
  params.set_alpha(sketch.alpha);
  params.set_k(sketch.k);
  params.set_precision(sketch.precision);
  params.set_width(sketch.width);
  params.set_depth(sketch.depth);
  params.set_heavy_keys(sketch.heavy_keys);
  params.set_delta(sketch.delta);
  params.set_seed(sketch.seed);
  append_labels(*out.mutable_site(), site);
  out.set_is_released(is_released);
  out.set_max_epsilon(max_epsilon);
  out.set_history(history);
}

Result<PartPlan> PartPlan::read(const wire::Part& in, PrometheusVersion version) {
  ASSIGN_OR_RETURN(ExprPtr expr, parse_query(in.expr(), version));
  const wire::Sketch& params = in.sketch();
  ByteReader site(in.site());
  const PartPlan plan{static_cast<PartKind>(in.kind()),
                      std::move(expr),
                      in.length(),
                      static_cast<SummaryParts>(in.parts() & kAllParts),
                      {static_cast<Family>(params.family()), params.alpha(), params.k(), params.precision(),
                       params.width(), params.depth(), params.heavy_keys(), params.delta(), params.seed()},
                      read_labels(site),
                      in.is_released(),
                      in.max_epsilon(),
                      in.history()};
  RETURN_IF_ERROR(plan.check());
  return plan;
}

Status PartPlan::check() const {
  const bool is_sound = kind >= PartKind::kPoints && kind <= PartKind::kSketchWindows && length >= 1 &&
                        length <= kLongest && history >= 0 && history <= kLongest && max_epsilon >= 0 &&
                        max_epsilon <= 1 && local_error(sketch) && expr->type == ValueType::kVector &&
                        (kind == PartKind::kPoints || has_shape_of_windows(*this));
  if (is_sound) return {};
  return make_error(ErrorCode::kUnsupported, "the plan for {} cannot be followed", to_promql(*expr));
}

const Aggregate* innermost_aggregate(const Expr& expr) {
  const auto* aggregate = expr.as<Aggregate>();
  if (aggregate == nullptr) return nullptr;
  const Aggregate* deeper = innermost_aggregate(*aggregate->inner);
  return deeper != nullptr ? deeper : aggregate;
}

ExprPtr over_range(std::string function, Selector selector, Millis length, TimeShift shift) {
  const ExprPtr range = make_expr(RangeSelector{std::move(selector), length, shift}, ValueType::kMatrix);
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

bool reads_series(const Expr& expr) {
  return selector_of(expr) != nullptr ||
         std::ranges::any_of(children(expr), [](const ExprPtr& operand) { return reads_series(*operand); });
}

}  // namespace sketchcar
