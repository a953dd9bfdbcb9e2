#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "promql/model/time.h"

namespace sketchcar {

/// A sum in which each term fades by a factor of e every `kSpan`.
template <Millis kSpan>
struct FadingSum {
  double sum = 0;
  Millis time = 0;  ///< When `sum` held.

  double at(Millis now) const { return sum * remaining(now - time); }
  void add(double term, Millis now) { *this = {at(now) + term, now}; }
  /// The steady rate, per minute, that would give this sum in `age`.
  double per_minute(Millis now, Millis age) const {
    return at(now) * kMinute / (kSpan * (1 - remaining(std::max(age, kMinute))));
  }

 private:
  static double remaining(Millis age) {
    return std::exp(-static_cast<double>(std::max<Millis>(age, 0)) / kSpan);
  }
};

/// One planned representative of a group.
struct LearnedVariant {
  std::string key;  ///< Sighting::variant.
  std::string text;
  Millis step = 0;
  Millis first_used = 0;
  Millis last_used = 0;
  FadingSum<kDay> runs;
  double planned_runs_per_minute = 0;  ///< What the optimizer was last told.
};

/// The queries of one shape.
struct LearnedGroup {
  std::string shape;
  std::vector<LearnedVariant> variants;
  Millis last_used = 0;
  double saving_ms = 0;          ///< What a run took before it was planned.
  FadingSum<7 * kDay> saved_ms;  ///< Its worth.
};

}  // namespace sketchcar
