#pragma once

#include <span>

#include "promql/functions/notes.h"
#include "promql/model/allowance.h"
#include "promql/model/matrix.h"
#include "promql/parser/ast.h"

namespace sketchcar {

/// One call of a function of scalars, strings and instant vectors.
struct Invocation {
  const Call& call;
  std::span<Matrix> arguments;  ///< The function may consume them. A string's is empty.
  Grid grid;
  const Dialect& dialect;
  Notes& notes;
  Allowance& allowance;

  Matrix take(std::size_t index) const { return std::move(arguments[index]); }
  std::span<const double> scalar(std::size_t index) const { return arguments[index].row(0).values; }
  const std::string& text(std::size_t index) const {
    return call.arguments[index]->as<StringLiteral>()->value;
  }
};

/// How approximate a function's first argument may be. The others are always exact.
enum class Tolerance {
  kExactOnly,
  kIntervals,
  kRankErrorToo,  ///< It leaves a quantile a quantile, or ignores values.
};

struct InstantFunction {
  std::string_view name;
  Result<Matrix> (*apply)(const Invocation& invocation) = nullptr;
  Tolerance tolerance = Tolerance::kExactOnly;
  bool reads_the_time = false;  ///< So its value may change from step to step though its arguments do not.
  bool maps_values = false;  ///< It only changes each value of its first argument by itself, and drops names.
};

/// The function that PromQL calls `name`, or null if it takes a range vector or is not evaluated locally.
const InstantFunction* find_instant_function(std::string_view name);

/// absent() and absent_over_time(): 1 wherever `series`, the value of `argument`, has nothing.
Matrix absence_of(const Matrix& series, const Expr& argument);

}  // namespace sketchcar
