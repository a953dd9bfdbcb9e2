#pragma once

#include <optional>
#include <string>
#include <vector>

namespace sketchcar {

/// An error bound or a probability, kept as the formula that gave it. The default is zero.
class Bound {
 public:
  enum class Kind { kZero, kConstant, kSum, kProduct, kScaled, kMax, kUnionBound, kUnknown };

  Bound() = default;
  static Bound constant(double value);
  static Bound unknown(std::string statistic);
  static Bound sum(std::vector<Bound> terms);
  static Bound product(std::vector<Bound> factors);
  static Bound scaled(double factor, Bound bound);
  static Bound max(std::vector<Bound> bounds);
  /// The chance that any of the events happens, however they depend on each other.
  static Bound union_bound(std::vector<Bound> chances);

  /// Nothing if an unknown statistic is reachable, even one that is multiplied by zero.
  std::optional<double> evaluate() const;
  std::string to_string() const;

  Kind kind() const { return kind_; }
  bool is_zero() const { return kind_ == Kind::kZero; }
  double number() const { return number_; }  ///< The constant, or the factor that scales.
  const std::string& statistic() const { return statistic_; }
  const std::vector<Bound>& operands() const { return operands_; }

 private:
  static Bound of(Kind kind, std::vector<Bound> operands);
  static Bound without_zeros(Kind kind, std::vector<Bound> operands);

  Kind kind_ = Kind::kZero;
  double number_ = 0;
  std::string statistic_;
  std::vector<Bound> operands_;
};

std::string_view name_of(Bound::Kind kind);

}  // namespace sketchcar
