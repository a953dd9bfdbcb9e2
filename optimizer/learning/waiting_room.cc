#include "optimizer/learning/waiting_room.h"

namespace sketchcar {
namespace {

constexpr Millis kVisitLength = kSecond;

// A collision only gets a query planned a little early.
std::size_t key_of(std::string_view shape) { return std::hash<std::string_view>()(shape); }

}  // namespace

WaitingRoom::Record WaitingRoom::note(std::string_view shape, double cost_ms, Millis now) {
  Record record = take(key_of(shape));
  if (record.visits == 0 || now - record.last_visit > memory_ || now < record.last_visit) {
    record = {.key = record.key, .visits = 1, .first_visit = now, .last_visit = now};
  } else if (now - record.last_visit >= kVisitLength) {
    ++record.visits;
    record.last_visit = now;
  }
  ++record.runs;
  record.cost_ms += cost_ms;

  Queue& queue = queue_of(record);
  if (queue.size() >= capacity_) take(queue.back().key);
  queue.push_front(record);
  positions_[record.key] = queue.begin();
  return record;
}

void WaitingRoom::forget(std::string_view shape) { take(key_of(shape)); }

WaitingRoom::Record WaitingRoom::take(std::size_t key) {
  const auto found = positions_.find(key);
  if (found == positions_.end()) return {.key = key};
  const Record record = *found->second;
  queue_of(record).erase(found->second);
  positions_.erase(found);
  return record;
}

}  // namespace sketchcar
