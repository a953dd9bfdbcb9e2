#pragma once

#include <vector>

#include "optimizer/learning/sighting.h"

namespace sketchcar {

/// Adds up the time of queries that come together, as those of a dashboard do, since people wait for them
/// all.
///
/// Memory:  at most kMaxHeld sightings.
/// Threads: one owner at a time.
class Burst {
 public:
  static constexpr std::size_t kMaxHeld = 256;

  /// A burst is costly once its queries have taken `threshold` in all.
  explicit Burst(Millis threshold) : threshold_(threshold) {}

  /// Counts a query that took `cost_ms` and ended at `now`.
  void count(double cost_ms, Millis now);
  /// Keeps one of the burst's queries until that proves costly.
  void hold(const Sighting& sighting);
  /// What was held, if the burst is costly by now.
  std::vector<Sighting> release();

 private:
  Millis threshold_;
  Millis first_ = 0;  // With the next, when queries of this burst ended.
  Millis last_ = 0;
  double total_ms_ = 0;
  std::vector<Sighting> held_;
};

}  // namespace sketchcar
