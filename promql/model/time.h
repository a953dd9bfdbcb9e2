#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>

namespace sketchcar {

/// A duration, or a time since the Unix epoch.
using Millis = std::int64_t;

constexpr Millis kSecond = 1000;
constexpr Millis kMinute = 60 * kSecond;
constexpr Millis kHour = 60 * kMinute;
constexpr Millis kDay = 24 * kHour;

/// Beyond every time that Sketchcar handles, with room to add any duration without overflow.
constexpr Millis kEndOfTime = Millis{1} << 60;
constexpr Millis kStartOfTime = -kEndOfTime;

/// The wall clock, passed in so that tests can set it.
using Clock = std::function<Millis()>;
Millis system_now();

// These round toward the named infinity for negative times too. They require unit > 0.
constexpr std::int64_t floor_div(Millis time, Millis unit) { return time / unit - (time % unit < 0 ? 1 : 0); }
constexpr std::int64_t ceil_div(Millis time, Millis unit) { return time / unit + (time % unit > 0 ? 1 : 0); }
constexpr Millis floor_to(Millis time, Millis unit) { return floor_div(time, unit) * unit; }
constexpr Millis ceil_to(Millis time, Millis unit) { return ceil_div(time, unit) * unit; }

/// The milliseconds from `first` to `last`, both included. Empty by default.
struct TimeRange {
  Millis first = kEndOfTime;
  Millis last = kStartOfTime;

  constexpr bool empty() const { return last < first; }
  constexpr Millis length() const { return empty() ? 0 : last - first + 1; }
  constexpr bool contains(Millis time) const { return first <= time && time <= last; }
  constexpr TimeRange clipped(TimeRange to) const {
    return {std::max(first, to.first), std::min(last, to.last)};
  }
  constexpr void extend_to(Millis time) {
    first = std::min(first, time);
    last = std::max(last, time);
  }
  friend constexpr bool operator==(TimeRange, TimeRange) = default;
};

constexpr TimeRange kAllTime{kStartOfTime, kEndOfTime};

/// The evaluation times start + k * step, for k below `count`. The step is positive even for one time.
struct Grid {
  Millis start = 0;
  Millis step = 1;
  std::size_t count = 0;

  constexpr Millis at(std::size_t index) const { return start + static_cast<Millis>(index) * step; }
  constexpr Millis end() const { return start + (static_cast<Millis>(count) - 1) * step; }
  constexpr TimeRange span() const { return {start, end()}; }
  constexpr std::size_t index_of(Millis time) const {
    return static_cast<std::size_t>((time - start) / step);
  }
  constexpr Grid slice(std::size_t from, std::size_t length) const { return {at(from), step, length}; }
  constexpr Grid shifted(Millis by) const { return {start + by, step, count}; }

  /// The times of this grid that lie in `range`; there may be none.
  constexpr Grid within(TimeRange range) const {
    const TimeRange shared = span().clipped(range);
    if (shared.empty()) return {start, step, 0};
    const std::int64_t from = ceil_div(shared.first - start, step);
    const std::int64_t to = floor_div(shared.last - start, step);
    return slice(static_cast<std::size_t>(from), static_cast<std::size_t>(to - from + 1));
  }

  /// The multiples of `unit` in `range`.
  static constexpr Grid multiples(Millis unit, TimeRange range) {
    const std::int64_t from = ceil_div(range.first, unit);
    const std::int64_t to = floor_div(range.last, unit);
    return {from * unit, unit, to < from ? 0 : static_cast<std::size_t>(to - from + 1)};
  }
  friend constexpr bool operator==(Grid, Grid) = default;
};

}  // namespace sketchcar
