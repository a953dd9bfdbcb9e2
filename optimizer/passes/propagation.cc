#include "optimizer/passes/propagation.h"

#include <algorithm>

#include "promql/parser/vocabulary.h"

namespace sketchcar {
namespace {

using Kind = Operation::Kind;

bool is_unconstrained(const BoundQuery& query) {
  return query.planned.target.relative == AccuracyTarget::kUnconstrained;
}

/// For functions and aggregations alike.
Kind kind_of(std::string_view name) {
  static const std::map<std::string_view, Kind> kKinds = {{"label_replace", Kind::kIdentity},
                                                          {"label_join", Kind::kIdentity},
                                                          {"sort", Kind::kIdentity},
                                                          {"sort_desc", Kind::kIdentity},
                                                          {"scalar", Kind::kIdentity},
                                                          {"vector", Kind::kIdentity},
                                                          {"abs", Kind::kScale},
                                                          {"sum", Kind::kSum},
                                                          {"avg", Kind::kSum},
                                                          {"sum_over_time", Kind::kSum},
                                                          {"avg_over_time", Kind::kSum},
                                                          {"min", Kind::kExtreme},
                                                          {"max", Kind::kExtreme},
                                                          {"min_over_time", Kind::kExtreme},
                                                          {"max_over_time", Kind::kExtreme},
                                                          {"last_over_time", Kind::kExtreme},
                                                          {"clamp", Kind::kExtreme},
                                                          {"clamp_min", Kind::kExtreme},
                                                          {"clamp_max", Kind::kExtreme},
                                                          {"quantile", Kind::kQuantile},
                                                          {"quantile_over_time", Kind::kQuantile},
                                                          {"topk", Kind::kTopk},
                                                          {"bottomk", Kind::kTopk},
                                                          {"sin", Kind::kLipschitz},
                                                          {"cos", Kind::kLipschitz},
                                                          {"atan", Kind::kLipschitz},
                                                          {"tanh", Kind::kLipschitz}};
  const auto found = kKinds.find(name);
  return found != kKinds.end() ? found->second : Kind::kOther;
}

Kind kind_of(BinaryOp op) {
  switch (op) {
    case BinaryOp::kAdd: return Kind::kAdd;
    case BinaryOp::kSubtract: return Kind::kSubtract;
    case BinaryOp::kMultiply: return Kind::kMultiply;
    case BinaryOp::kDivide: return Kind::kDivide;
    // Like an extreme, these pass on one of their operands. Which one is certified at query time.
    default: return is_comparison(op) || is_set_operator(op) ? Kind::kExtreme : Kind::kOther;
  }
}

class Propagation {
 public:
  Propagation(const Workload& workload, const BoundQuery& query) : workload_(workload), query_(query) {}

  OrRejection<std::vector<ValueGuarantee>> run(const std::map<std::size_t, ValueGuarantee>& sketches) {
    for (std::size_t index = 0; index < query_.nodes.size(); ++index) {
      OrRejection<ValueGuarantee> result = through_operator(query_.nodes[index]);
      const auto sketch = sketches.find(index);
      if (const auto* input = std::get_if<ValueGuarantee>(&result);
          input != nullptr && sketch != sketches.end()) {
        const Sign sign = input->is_exact() ? Sign::kUnknown : sign_of(index);
        result = compose({Kind::kSketch, "a sketch"}, {{*input, sign}, {sketch->second, sign}});
      }
      if (auto* rejection = std::get_if<Rejection>(&result)) return std::move(*rejection);
      guarantees_.push_back(std::get<ValueGuarantee>(std::move(result)));
    }
    return std::move(guarantees_);
  }

 private:
  OrRejection<ValueGuarantee> through_operator(const QueryNode& node) const {
    const auto approximate =
        std::ranges::count_if(node.operands, [&](std::size_t at) { return !guarantees_[at].is_exact(); });
    if (approximate == 0) return ValueGuarantee{};
    Operation operation = operation_of(node);
    const bool takes_parameter = operation.kind == Kind::kQuantile || operation.kind == Kind::kTopk;
    if (takes_parameter && !guarantees_[node.operands.front()].is_exact()) operation.kind = Kind::kOther;
    const bool needs_signs = operation.kind == Kind::kAdd || operation.kind == Kind::kSum ||
                             (operation.kind == Kind::kMultiply && approximate > 1);
    std::vector<Operand> inputs;
    inputs.reserve(node.operands.size());
    for (const std::size_t at : node.operands)
      inputs.push_back({guarantees_[at], needs_signs ? sign_of(at) : Sign::kUnknown});
    return compose(operation, inputs);
  }

  OrRejection<ValueGuarantee> compose(const Operation& operation, const std::vector<Operand>& inputs) const {
    OrRejection<ValueGuarantee> result = workload_.options.model->compose(operation, inputs);
    const auto* rejection = std::get_if<Rejection>(&result);
    if (rejection == nullptr || rejection->reason != Rejection::Reason::kMissingInputGuarantee ||
        !is_unconstrained(query_)) {
      return result;
    }
    // With no target to prove, the bound may stay unknown until query time.
    result = workload_.options.model->compose({Kind::kIdentity, operation.name, operation.fan_in}, inputs);
    if (auto* guarantee = std::get_if<ValueGuarantee>(&result)) {
      for (auto& [metric, bound] : guarantee->bounds) bound = Bound::unknown("sign");
    }
    return result;
  }

  Operation operation_of(const QueryNode& node) const {
    const Expr& expr = *node.expr;
    if (const auto* binary = expr.as<Binary>())
      return {kind_of(binary->op), fmt::format("'{}'", spelling(binary->op))};
    if (expr.as<Negation>() != nullptr) return {Kind::kScale, "negation"};
    if (const auto* call = expr.as<Call>()) return {kind_of(call->function), call->function};
    const QueryNode& input = query_.nodes[node.operands.back()];
    if (const auto* aggregate = expr.as<Aggregate>()) {
      return {kind_of(spelling(aggregate->op)), std::string(spelling(aggregate->op)),
              input.rows.is_known ? std::optional(input.rows.count) : std::nullopt};
    }
    const Millis points = expr.as<Subquery>()->range / input.step + 1;
    return {Kind::kIdentity, "subquery", static_cast<double>(points)};
  }

  Sign sign_of(std::size_t index) const {
    const QueryNode& node = query_.nodes[index];
    if (const auto* literal = node.expr->as<NumberLiteral>())
      return literal->value >= 0 ? Sign::kNonNegative : Sign::kNonPositive;
    if (node.expr->as<Subquery>() != nullptr) return sign_of(node.operands.front());
    if (node.expr->type != ValueType::kVector) return Sign::kUnknown;
    const std::optional<double> smallest = values_of(workload_, query_, index).smallest;
    if (!smallest) return Sign::kUnknown;
    return *smallest >= 0 ? Sign::kNonNegative : Sign::kMixed;
  }

  const Workload& workload_;
  const BoundQuery& query_;
  std::vector<ValueGuarantee> guarantees_;
};

}  // namespace

ResultProfile values_of(const Workload& workload, const BoundQuery& query, std::size_t node) {
  if (is_unconstrained(query) || !query.nodes[node].is_reproducible) return {};
  ResultProfile profile = workload.profiles.values(query.nodes[node].expr);
  if (profile.groups == 0) profile = {.groups = 0};
  if (!query.nodes[node].is_first_aggregation) return profile;
  const Hints& hints = query.settings->hints;
  const auto fill = [](std::optional<double>& statistic, std::optional<double> hint) {
    if (!statistic) statistic = hint;
  };
  if (profile.groups == 0 && hints.groups) profile.groups.reset();
  fill(profile.groups, hints.groups);
  fill(profile.l1, hints.l1);
  fill(profile.l2, hints.l2);
  fill(profile.smallest, hints.smallest);
  return profile;
}

OrRejection<std::vector<ValueGuarantee>> propagate(const Workload& workload, const BoundQuery& query,
                                                   const std::map<std::size_t, ValueGuarantee>& sketches) {
  return Propagation(workload, query).run(sketches);
}

}  // namespace sketchcar
