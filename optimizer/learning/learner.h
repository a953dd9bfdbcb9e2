#pragma once

#include <map>

#include "optimizer/learning/burst.h"
#include "optimizer/learning/learned_group.h"
#include "optimizer/learning/sighting.h"
#include "optimizer/learning/waiting_room.h"

namespace sketchcar {

/// Decides from the queries that are asked which to plan: those that keep coming in costly bursts. Whether a
/// table would make one faster is for the optimizer to say. It reads no clock.
///
/// Memory:  `max_queries` groups of kMaxVariants texts, a Burst and a WaitingRoom.
/// Threads: one owner at a time.
class Learner {
 public:
  static constexpr std::size_t kVisitsToLearn = 3;
  static constexpr std::size_t kMaxVariants = 3;
  static constexpr std::size_t kWaitingCapacity = 16'384;

  /// Goes on from `groups`, as they were at `saved_at`. The time since then does not count as disuse.
  Learner(const LearnSettings& settings, std::vector<LearnedGroup> groups, Millis saved_at, Millis now);

  void observe(const Sighting& sighting, Millis now);
  /// Retires what is unused, and says whether queries() should be planned now. Changes are gathered, so that
  /// a dashboard costs one new plan. Call it a few times a second.
  bool review(Millis now);

  /// Of their options only `step` is set, and that may be 0. See merge_queries().
  std::vector<QuerySettings> queries() const;
  std::vector<LearnedGroup> groups() const;
  std::size_t waiting() const { return waiting_.size(); }

 private:
  void consider(const Sighting& sighting, Millis now);
  bool make_room_for_group(double saved_ms, Millis now);
  void sweep(Millis now);
  void note_change(Millis now) { changed_at_ = std::min(changed_at_, now); }

  LearnSettings settings_;
  std::map<std::string, LearnedGroup> groups_;  // By shape.
  Burst burst_;
  WaitingRoom waiting_;
  Millis changed_at_ = kEndOfTime;  // Of the first change that is not planned yet.
  Millis planned_at_ = kStartOfTime;
  Millis swept_at_;
};

}  // namespace sketchcar
