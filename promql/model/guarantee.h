#pragma once

#include <limits>

namespace sketchcar {

/// What an answer states: each value is within `relative` of the true value or, for a quantile, of a true
/// quantile at most `rank` away, except with chance `delta`. All zero means exact.
struct Guarantee {
  double relative = 0;
  double rank = 0;
  double delta = 0;

  bool is_exact() const { return relative == 0 && rank == 0 && delta == 0; }
  friend bool operator==(const Guarantee&, const Guarantee&) = default;
};

/// The most that a query's Guarantee may state. The default admits only exact answers.
struct AccuracyTarget {
  /// As `relative`, sets no target: any finite bound will do.
  static constexpr double kUnconstrained = std::numeric_limits<double>::max();

  double relative = 0;
  double rank = 0;
  double delta = 0;

  bool is_exact() const { return relative == 0 && rank == 0; }
  bool admits(const Guarantee& stated) const {
    return stated.relative <= relative && stated.rank <= rank && stated.delta <= delta;
  }
  friend bool operator==(const AccuracyTarget&, const AccuracyTarget&) = default;
};

}  // namespace sketchcar
