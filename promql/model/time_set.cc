#include "promql/model/time_set.h"

namespace sketchcar {
namespace {

template <typename Ranges>
auto first_ending_from(Ranges& ranges, Millis time) {
  return std::partition_point(ranges.begin(), ranges.end(),
                              [time](TimeRange range) { return range.last < time; });
}

}  // namespace

void TimeSet::add(TimeRange range) {
  if (range.empty()) return;
  const auto from = first_ending_from(ranges_, range.first - 1);
  auto to = from;
  for (; to != ranges_.end() && to->first <= range.last + 1; ++to) {
    range.extend_to(to->first);
    range.extend_to(to->last);
  }
  ranges_.insert(ranges_.erase(from, to), range);
}

void TimeSet::add(const TimeSet& other) {
  for (const TimeRange range : other.ranges_) add(range);
}

void TimeSet::remove(TimeRange range) {
  if (!overlaps(range)) return;
  const auto from = first_ending_from(ranges_, range.first);
  auto to = from;
  while (to != ranges_.end() && to->first <= range.last) ++to;
  const TimeRange before{from->first, range.first - 1};
  const TimeRange after{range.last + 1, (to - 1)->last};
  ranges_.erase(from, to);
  add(before);
  add(after);
}

void TimeSet::remove(const TimeSet& other) {
  for (const TimeRange range : other.ranges_) remove(range);
}

bool TimeSet::contains(TimeRange range) const {
  if (range.empty()) return true;
  const auto found = first_ending_from(ranges_, range.last);
  return found != ranges_.end() && found->first <= range.first;
}

bool TimeSet::overlaps(TimeRange range) const {
  if (range.empty()) return false;
  const auto found = first_ending_from(ranges_, range.first);
  return found != ranges_.end() && found->first <= range.last;
}

Millis TimeSet::total_length() const {
  Millis total = 0;
  for (const TimeRange range : ranges_) total += range.length();
  return total;
}

TimeSet TimeSet::intersection(const TimeSet& other) const {
  TimeSet shared;
  for (const TimeRange range : other.ranges_) shared.add(clipped(range));
  return shared;
}

TimeSet TimeSet::clipped(TimeRange range) const {
  TimeSet inside;
  for (auto it = first_ending_from(ranges_, range.first); it != ranges_.end() && it->first <= range.last;
       ++it) {
    inside.add(it->clipped(range));
  }
  return inside;
}

TimeSet TimeSet::without(const TimeSet& other) const {
  TimeSet rest = *this;
  rest.remove(other);
  return rest;
}

TimeSet TimeSet::moved(Millis to_first, Millis to_last) const {
  TimeSet result;
  for (const TimeRange range : ranges_) result.add({range.first + to_first, range.last + to_last});
  return result;
}

}  // namespace sketchcar
