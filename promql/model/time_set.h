#pragma once

#include <vector>

#include "promql/model/time.h"

namespace sketchcar {

/// A set of milliseconds, kept as ascending ranges that neither overlap nor touch.
class TimeSet {
 public:
  TimeSet() = default;
  explicit TimeSet(TimeRange range) { add(range); }

  void add(TimeRange range);
  void add(const TimeSet& other);
  void remove(TimeRange range);
  void remove(const TimeSet& other);

  bool empty() const { return ranges_.empty(); }
  bool contains(TimeRange range) const;  // True of an empty range.
  bool overlaps(TimeRange range) const;
  Millis total_length() const;
  const std::vector<TimeRange>& ranges() const { return ranges_; }

  TimeSet intersection(const TimeSet& other) const;
  TimeSet clipped(TimeRange range) const;
  TimeSet without(const TimeSet& other) const;

  /// Adds `to_first` to each range's first time and `to_last` to its last, dropping those left empty.
  /// So moved(w, 0) holds the ends of the windows [t - w, t] that lie wholly in this set.
  TimeSet moved(Millis to_first, Millis to_last) const;

  friend bool operator==(const TimeSet&, const TimeSet&) = default;

 private:
  std::vector<TimeRange> ranges_;
};

}  // namespace sketchcar
