#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "promql/model/time.h"

// Times as Grafana writes them. All are taken in UTC.

namespace sketchcar {

/// Which end of a day, week or month "/d" and its like round to.
enum class RangeEnd { kFrom, kTo };

/// `time` after terms such as "-1d" and "/M".
std::optional<Millis> apply_date_math(Millis time, std::string_view terms, RangeEnd end);

/// The time of "now-6h", "now/d", a date, or milliseconds since 1970.
std::optional<Millis> parse_grafana_time(std::string_view text, Millis now, RangeEnd end);

/// From `from` to `to`, as they are at `now`. Nothing if either is unreadable, or the range is empty.
std::optional<TimeRange> parse_grafana_range(std::string_view from, std::string_view to, Millis now);

/// The most that such a range spans: "today so far" grows to a day.
Millis longest_span(std::string_view from, std::string_view to, Millis now);

/// `time` in a pattern of Moment.js, such as "YYYY-MM".
std::string format_date(Millis time, std::string_view pattern);

}  // namespace sketchcar
