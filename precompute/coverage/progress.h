#pragma once

#include "promql/model/time_set.h"

namespace sketchcar {

/// Where some state that is derived from samples is valid.
///
/// A builder claims a stretch, reads the samples, and commits. A writer stores a sample, then calls lose().
/// Whichever way the two interleave, a stretch that missed the sample does not stay in `built`.
struct Progress {
  TimeSet built;
  TimeSet failed;  ///< Not worth another try until its samples change.
  TimeSet claimed;

  void claim(TimeRange range) { claimed = TimeSet(range); }
  void commit(bool has_succeeded) {
    (has_succeeded ? built : failed).add(claimed);
    claimed = {};
  }
  /// Returns whether anything was lost.
  bool lose(TimeRange range) {
    if (!built.overlaps(range) && !failed.overlaps(range) && !claimed.overlaps(range)) return false;
    built.remove(range);
    failed.remove(range);
    claimed.remove(range);
    return true;
  }
  TimeSet left_of(TimeRange wanted) const { return TimeSet(wanted).without(built).without(failed); }
};

}  // namespace sketchcar
