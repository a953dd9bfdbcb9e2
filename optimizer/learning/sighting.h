#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/settings.h"
#include "promql/parser/ast.h"

namespace sketchcar {

/// A query that was answered successfully, and that a plan could serve.
struct Sighting {
  std::string text;
  std::string shape;  ///< Its query_shape(), which names its group.
  /// Equal for the members of a group that need the same state, as they differ only in values.
  std::string variant;
  std::vector<std::string> metrics;
  Millis step = 0;  ///< Of the grid that would serve it; 0 where samples serve it better.
  /// The part of its time that went on what tables reach. Nothing where the run shows only that it is in use.
  std::optional<double> cost_ms;
};

/// What was asked, and what it took.
struct AnsweredQuery {
  ExprPtr expr;
  Grid grid;
  std::optional<double> took_ms;  ///< Here or upstream. Nothing where no plan would have changed that.
};

/// Nothing if no plan could make `query` faster.
std::optional<Sighting> sighting_of(const AnsweredQuery& query, const Settings& settings,
                                    const Dialect& dialect, Millis now);

}  // namespace sketchcar
