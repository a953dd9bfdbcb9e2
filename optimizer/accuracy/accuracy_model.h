#pragma once

#include <optional>
#include <span>
#include <string>

#include "optimizer/accuracy/value_guarantee.h"
#include "promql/model/guarantee.h"

namespace sketchcar {

enum class Sign { kUnknown, kNonNegative, kNonPositive, kMixed };

/// One step from some values to another, in the terms that decide what becomes of their errors.
struct Operation {
  enum class Kind {
    kIdentity,  ///< Relabels, orders or filters; or takes each value from one input or another.
    kScale,     ///< Multiplies by an exact value, or takes the magnitude.
    kAdd,
    kSubtract,
    kMultiply,
    kDivide,
    kLipschitz,  ///< The function called `name`, which must be registered.
    kSum,        ///< Or the mean.
    kExtreme,
    kQuantile,
    kTopk,
    kSketch,  ///< The second input is a sketch's own error, and the first is that of what it was fed.
    kOther,
  };
  Kind kind = Kind::kOther;
  std::string name;
  std::optional<double> fan_in = 1;  ///< The most values of each input that go into one result.
};

struct Operand {
  ValueGuarantee guarantee;
  Sign sign = Sign::kUnknown;
};

/// The rules by which guarantees compose.
class AccuracyModel {
 public:
  virtual ~AccuracyModel() = default;
  virtual OrRejection<ValueGuarantee> compose(const Operation& operation,
                                              std::span<const Operand> inputs) const = 0;
};

/// Assumes no independence, and rejects whatever it has no rule for.
class StandardAccuracyModel final : public AccuracyModel {
 public:
  StandardAccuracyModel();
  /// Declares that |f(x) - f(y)| <= constant * |x - y|.
  void register_lipschitz(const std::string& function, double constant) { lipschitz_[function] = constant; }
  OrRejection<ValueGuarantee> compose(const Operation& operation,
                                      std::span<const Operand> inputs) const override;

 private:
  std::map<std::string, double> lipschitz_;
};

/// Why `guarantee` does not prove `target`, or nothing if it does.
std::optional<Rejection> check_target(const ValueGuarantee& guarantee, const AccuracyTarget& target);

}  // namespace sketchcar
