#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <stop_token>

#include "promql/model/result.h"

namespace sketchcar {

class Allowance;
class QueryBudget;

/// Whoever waits for a response: for how long, and what may be spent on it. By default there are no limits.
struct Caller {
  using Steady = std::chrono::steady_clock;

  std::stop_token departure;                   ///< Stopped once the caller has hung up.
  std::optional<Steady::time_point> deadline;  ///< For the response to begin.
  std::shared_ptr<QueryBudget> memory;

  bool has_left() const { return departure.stop_requested(); }
  bool is_overdue() const { return has_left() || (deadline && Steady::now() > *deadline); }
  /// A kTimeout that says which of the two it is.
  Error why_overdue() const;
  /// Counts memory against `memory`, which it keeps alive. It has no other limit.
  std::shared_ptr<Allowance> new_allowance() const;
};

}  // namespace sketchcar
