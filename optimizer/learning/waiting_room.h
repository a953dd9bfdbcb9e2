#pragma once

#include <list>
#include <string_view>
#include <unordered_map>

#include "promql/model/time.h"

namespace sketchcar {

/// Counts the runs in costly bursts of queries that are not planned.
///
/// Memory:  about 130 bytes for each of at most 2 * `capacity` queries, whatever their length.
/// Floods:  a query that came once displaces only others that came once, the oldest first.
/// Threads: one owner at a time.
class WaitingRoom {
 public:
  struct Record {
    std::size_t key = 0;
    std::size_t visits = 0;  ///< Runs that come together, as those of one page load do, are one visit.
    double runs = 0;
    double cost_ms = 0;
    Millis first_visit = 0;
    Millis last_visit = 0;
  };

  /// A query that stays away for `memory` starts afresh.
  WaitingRoom(std::size_t capacity, Millis memory) : capacity_(capacity), memory_(memory) {}

  Record note(std::string_view shape, double cost_ms, Millis now);
  void forget(std::string_view shape);
  std::size_t size() const { return positions_.size(); }

 private:
  using Queue = std::list<Record>;  // The latest first.

  Queue& queue_of(const Record& record) { return record.visits > 1 ? returning_ : new_; }
  Record take(std::size_t key);

  std::size_t capacity_;
  Millis memory_;
  Queue new_;
  Queue returning_;
  std::unordered_map<std::size_t, Queue::iterator> positions_;
};

}  // namespace sketchcar
