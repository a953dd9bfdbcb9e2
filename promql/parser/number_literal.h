#pragma once

#include <string_view>

#include "promql/model/dialect.h"
#include "promql/model/result.h"

namespace sketchcar {

/// From this version, numbers may hold underscores, and numbers and durations stand in for each other.
constexpr PrometheusVersion kDurationsAreNumbers{2, 54};

struct NumericLiteral {
  std::size_t size = 0;  ///< Of its text.
  double value = 0;      ///< A duration's is in seconds.
  std::optional<Millis> duration;
};

/// Reads the number or duration that starts `text`, whose first character is a digit or a point.
Result<NumericLiteral> read_numeric_literal(std::string_view text, PrometheusVersion version);

}  // namespace sketchcar
