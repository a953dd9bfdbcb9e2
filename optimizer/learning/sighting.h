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
  Millis step = 0;        ///< Of the grid that would serve it; 0 where samples serve it better.
  bool is_local = false;  ///< Upstream had no part in the answer.
  Millis saving = 0;      ///< The part of upstream's time that a plan would spare.
};

/// What was asked, and what it took.
struct AnsweredQuery {
  ExprPtr expr;
  Grid grid;
  std::optional<Millis> upstream_time;  ///< Nothing for a local answer.
};

/// Nothing if no plan would ever answer any part of `query`.
std::optional<Sighting> sighting_of(const AnsweredQuery& query, const Settings& settings,
                                    const Dialect& dialect, Millis now);

}  // namespace sketchcar
