#include "optimizer/accuracy/accuracy_model.h"

#include <fmt/core.h>

#include <algorithm>

namespace sketchcar {
namespace {

using Kind = Operation::Kind;
using Reason = Rejection::Reason;

/// The inputs' bounds in one metric, with zero for an exact input.
struct Step {
  const Operation& operation;
  std::span<const Operand> inputs;
  ErrorMetric metric;
  std::vector<Bound> bounds;

  Rejection unsupported(std::string_view why = "has no rule") const {
    return {Reason::kUnsupportedComposition,
            fmt::format("{} over {} error {}", operation.name, name_of(metric), why)};
  }
  Rejection unknown_sign() const {
    return {Reason::kMissingInputGuarantee,
            fmt::format("{} needs the sign of its input, which is not known", operation.name)};
  }
  bool has(Sign sign) const {
    return std::ranges::any_of(inputs, [sign](const Operand& input) { return input.sign == sign; });
  }
};

Bound over_fan_in(const Operation& operation, Bound bound) {
  if (operation.fan_in || bound.is_zero())
    return Bound::scaled(operation.fan_in.value_or(1), std::move(bound));
  return Bound::product({Bound::unknown("series"), std::move(bound)});
}

OrRejection<Bound> relative_sum(const Step& step) {
  if (step.has(Sign::kMixed) || (step.has(Sign::kNonNegative) && step.has(Sign::kNonPositive))) {
    return step.unsupported("fails where signs are mixed");
  }
  if (step.has(Sign::kUnknown)) return step.unknown_sign();
  return Bound::max(step.bounds);
}

OrRejection<Bound> relative_product(const Step& step) {
  if (step.bounds[0].is_zero() || step.bounds[1].is_zero()) return Bound::sum(step.bounds);
  if (step.has(Sign::kMixed) || step.has(Sign::kNonPositive))
    return step.unsupported("needs non-negative values");
  if (step.has(Sign::kUnknown)) return step.unknown_sign();
  return Bound::sum({step.bounds[0], step.bounds[1], Bound::product(step.bounds)});
}

OrRejection<Bound> relative_ratio(const Step& step) {
  const std::optional<double> divisor = step.bounds[1].evaluate();
  if (!divisor) return Bound::product({Bound::sum(step.bounds), Bound::unknown("divisor's error")});
  if (*divisor >= 1) return step.unsupported("has a divisor that may be zero");
  return Bound::scaled(1 / (1 - *divisor), Bound::sum(step.bounds));
}

OrRejection<Bound> compose_relative(const Step& step) {
  switch (step.operation.kind) {
    case Kind::kScale:
    case Kind::kExtreme:
    case Kind::kQuantile:
    case Kind::kTopk: return Bound::max(step.bounds);
    case Kind::kAdd:
    case Kind::kSum: return relative_sum(step);
    case Kind::kMultiply:
    case Kind::kSketch: return relative_product(step);
    case Kind::kDivide: return relative_ratio(step);
    default: return step.unsupported();
  }
}

OrRejection<Bound> compose_absolute(const Step& step, const std::map<std::string, double>& lipschitz) {
  switch (step.operation.kind) {
    case Kind::kExtreme:
    case Kind::kQuantile:
    case Kind::kTopk: return Bound::max(step.bounds);
    case Kind::kAdd:
    case Kind::kSubtract:
    case Kind::kSketch: return Bound::sum(step.bounds);
    case Kind::kSum: return over_fan_in(step.operation, Bound::sum(step.bounds));
    default:
      const auto found = lipschitz.find(step.operation.name);
      if (found == lipschitz.end()) return step.unsupported();
      return Bound::scaled(found->second, Bound::sum(step.bounds));
  }
}

/// A quantile's sketch may add rank error to its input's value error. Nothing else mixes metrics.
bool is_rank_beside_value(const Operation& operation, std::span<const Operand> inputs) {
  if (operation.kind != Kind::kSketch) return false;
  const auto& own = inputs[1].guarantee.bounds;
  return own.size() == 1 && own.contains(ErrorMetric::kRank) &&
         !inputs[0].guarantee.bounds.contains(ErrorMetric::kRank);
}

std::vector<ErrorMetric> metrics_of(const ValueGuarantee& guarantee) {
  std::vector<ErrorMetric> metrics;
  for (const auto& [metric, bound] : guarantee.bounds) {
    if (metric != ErrorMetric::kTopkMembership) metrics.push_back(metric);
  }
  return metrics;
}

/// The chance and provenance of a result, without its bounds.
ValueGuarantee inherited(const Operation& operation, std::span<const Operand> inputs) {
  ValueGuarantee result;
  std::vector<Bound> chances;
  for (const Operand& input : inputs) {
    const bool is_own = operation.kind == Kind::kSketch && &input == &inputs.back();
    chances.push_back(is_own ? input.guarantee.delta : over_fan_in(operation, input.guarantee.delta));
    const std::vector<std::string>& steps = input.guarantee.provenance;
    result.provenance.insert(result.provenance.end(), steps.begin(), steps.end());
    if (input.guarantee.bounds.contains(ErrorMetric::kTopkMembership))
      result.bounds[ErrorMetric::kTopkMembership];
  }
  result.delta = Bound::union_bound(std::move(chances));
  if (operation.kind == Kind::kTopk) result.bounds[ErrorMetric::kTopkMembership];
  if (operation.kind != Kind::kSketch) result.provenance.push_back(operation.name);
  return result;
}

std::optional<Rejection> check_bound(std::string_view what, const Bound& bound, double allowed) {
  const std::optional<double> value = bound.evaluate();
  if (!value)
    return Rejection{Reason::kMissingInputGuarantee, fmt::format("{} is {}", what, bound.to_string())};
  if (*value <= allowed) return std::nullopt;
  return Rejection{Reason::kTargetNotSatisfied,
                   fmt::format("{} would be {:.4g}, where {:.4g} is allowed", what, *value, allowed)};
}

}  // namespace

StandardAccuracyModel::StandardAccuracyModel() {
  for (const char* name :
       {"abs", "negation", "clamp", "clamp_min", "clamp_max", "sin", "cos", "atan", "tanh"}) {
    register_lipschitz(name, 1);
  }
}

OrRejection<ValueGuarantee> StandardAccuracyModel::compose(const Operation& operation,
                                                           std::span<const Operand> inputs) const {
  const auto is_approximate = [](const Operand& input) { return !input.guarantee.is_exact(); };
  const auto first = std::ranges::find_if(inputs, is_approximate);
  if (first == inputs.end()) return ValueGuarantee{};
  if (operation.kind == Kind::kSketch && inputs[0].guarantee.is_exact()) return inputs[1].guarantee;

  ValueGuarantee result = inherited(operation, inputs);
  if (is_rank_beside_value(operation, inputs)) {
    for (const Operand& input : inputs)
      result.bounds.insert(input.guarantee.bounds.begin(), input.guarantee.bounds.end());
    return result;
  }
  const std::vector<ErrorMetric> metrics = metrics_of(first->guarantee);
  for (const Operand& input : inputs) {
    if (is_approximate(input) && metrics_of(input.guarantee) != metrics) {
      return Rejection{Reason::kUnsupportedComposition,
                       fmt::format("{} would mix errors of different metrics", operation.name)};
    }
  }
  for (const ErrorMetric metric : metrics) {
    Step step{operation, inputs, metric, {}};
    for (const Operand& input : inputs) {
      step.bounds.push_back(is_approximate(input) ? input.guarantee.bounds.at(metric) : Bound());
    }
    OrRejection<Bound> bound = step.unsupported();
    if (operation.kind == Kind::kIdentity) {
      bound = Bound::max(step.bounds);
    } else if (is_share_of_value(metric)) {
      bound = compose_relative(step);
    } else if (metric == ErrorMetric::kAbsolute) {
      bound = compose_absolute(step, lipschitz_);
    }
    if (auto* rejection = std::get_if<Rejection>(&bound)) return std::move(*rejection);
    result.bounds[metric] = std::get<Bound>(std::move(bound));
  }
  return result;
}

std::optional<Rejection> check_target(const ValueGuarantee& guarantee, const AccuracyTarget& target) {
  if (guarantee.is_exact()) return std::nullopt;
  if (target.is_exact())
    return Rejection{Reason::kTargetNotSatisfied, "the target admits only exact answers"};
  for (const auto& [metric, bound] : guarantee.bounds) {
    if (metric != ErrorMetric::kRank && target.relative == AccuracyTarget::kUnconstrained) continue;
    if (metric == ErrorMetric::kAbsolute) {
      return Rejection{Reason::kUnsupportedComposition, "an absolute bound does not prove a relative target"};
    }
    const double allowed = metric == ErrorMetric::kRank ? target.rank : target.relative;
    if (auto miss = check_bound(fmt::format("the {} error", name_of(metric)), bound, allowed)) return miss;
  }
  return check_bound("the chance of a miss", guarantee.delta, target.delta);
}

}  // namespace sketchcar
