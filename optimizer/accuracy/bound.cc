#include "optimizer/accuracy/bound.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace sketchcar {

Bound Bound::constant(double value) {
  Bound bound = of(value == 0 ? Kind::kZero : Kind::kConstant, {});
  bound.number_ = value;
  return bound;
}

Bound Bound::unknown(std::string statistic) {
  Bound bound = of(Kind::kUnknown, {});
  bound.statistic_ = std::move(statistic);
  return bound;
}

Bound Bound::sum(std::vector<Bound> terms) { return without_zeros(Kind::kSum, std::move(terms)); }
Bound Bound::product(std::vector<Bound> factors) { return of(Kind::kProduct, std::move(factors)); }
Bound Bound::max(std::vector<Bound> bounds) { return without_zeros(Kind::kMax, std::move(bounds)); }

Bound Bound::union_bound(std::vector<Bound> chances) {
  return without_zeros(Kind::kUnionBound, std::move(chances));
}

Bound Bound::scaled(double factor, Bound bound) {
  if (bound.is_zero() || factor == 1) return bound;
  Bound result = of(Kind::kScaled, {std::move(bound)});
  result.number_ = factor;
  return result;
}

Bound Bound::of(Kind kind, std::vector<Bound> operands) {
  Bound bound;
  bound.kind_ = kind;
  bound.operands_ = std::move(operands);
  return bound;
}

Bound Bound::without_zeros(Kind kind, std::vector<Bound> operands) {
  std::erase_if(operands, [](const Bound& operand) { return operand.is_zero(); });
  if (operands.size() > 1) return of(kind, std::move(operands));
  return operands.empty() ? Bound() : std::move(operands.front());
}

std::optional<double> Bound::evaluate() const {
  if (kind_ == Kind::kUnknown) return std::nullopt;
  double result = kind_ == Kind::kProduct ? 1 : number_;
  for (const Bound& operand : operands_) {
    const std::optional<double> value = operand.evaluate();
    if (!value) return std::nullopt;
    if (kind_ == Kind::kProduct || kind_ == Kind::kScaled) {
      result *= *value;
    } else {
      result = kind_ == Kind::kMax ? std::max(result, *value) : result + *value;
    }
  }
  return kind_ == Kind::kUnionBound ? std::min(result, 1.0) : result;
}

std::string Bound::to_string() const {
  if (kind_ == Kind::kUnknown) return fmt::format("unknown({})", statistic_);
  if (operands_.empty()) return fmt::format("{:.4g}", evaluate().value_or(0));
  if (kind_ == Kind::kScaled) return fmt::format("{:.4g} * {}", number_, operands_.front().to_string());
  std::string text;
  for (const Bound& operand : operands_) text += (text.empty() ? "" : ", ") + operand.to_string();
  return fmt::format("{}({})", name_of(kind_), text);
}

std::string_view name_of(Bound::Kind kind) {
  constexpr std::array<std::string_view, 8> kNames = {"zero",   "constant", "sum",         "product",
                                                      "scaled", "max",      "union_bound", "unknown"};
  return kNames[static_cast<std::size_t>(kind)];
}

}  // namespace sketchcar
