#pragma once

#include <mutex>
#include <optional>

#include "optimizer/learning/learner.h"
#include "sidecar/planning/planning.h"
#include "sidecar/trust/query_event.h"

namespace sketchcar {

/// Shows served queries to a Learner, has what it learns planned, and carries that across restarts.
/// step() is for one thread; observe() is safe on any.
class Learning {
 public:
  /// Gives `planning` what was saved. That must precede its first plan, or the state of those queries would
  /// be dropped from the snapshot. The references must outlive this.
  Learning(const Settings& settings, const Engine& engine, Planning& planning, const DataFolder& folder,
           Clock clock);
  ~Learning();

  bool is_on() const { return learner_.has_value(); }
  void observe(const QueryEvent& query);
  /// Returns how long to wait before the next time.
  Millis step();

 private:
  void save();

  const Settings& settings_;
  const Engine& engine_;
  Planning& planning_;
  const DataFolder& folder_;
  const Clock clock_;
  Millis saved_at_;

  std::mutex mutex_;  // Guards what is in `learner_`.
  std::optional<Learner> learner_;
};

}  // namespace sketchcar
