#include "config/workload/date_math.h"

#include <absl/time/civil_time.h>
#include <absl/time/time.h>

#include <algorithm>
#include <charconv>
#include <vector>

#include "config/values.h"

namespace sketchcar {
namespace {

constexpr Millis kLatestTime = 1000 * (365 * kDay);
constexpr std::int64_t kLargestCount = 1'000'000'000;

/// A fixed length, or a number of months.
struct Unit {
  Millis length = 0;
  std::int64_t months = 0;
};

std::optional<Unit> unit_named(std::string_view name) {
  constexpr std::pair<std::string_view, Unit> kUnits[] = {
      {"ms", {1}},   {"s", {kSecond}}, {"m", {kMinute}}, {"h", {kHour}}, {"d", {kDay}},  {"w", {7 * kDay}},
      {"M", {0, 1}}, {"Q", {0, 3}},    {"fQ", {0, 3}},   {"y", {0, 12}}, {"fy", {0, 12}}};
  for (const auto& [spelling, unit] : kUnits) {
    if (name == spelling) return unit;
  }
  if (name.empty() || name == lower_case(name)) return std::nullopt;
  return unit_named(lower_case(name));
}

absl::CivilDay day_of(Millis time) { return absl::CivilDay() + floor_div(time, kDay); }
Millis start_of(absl::CivilDay day) { return (day - absl::CivilDay()) * kDay; }

// A month before 31 March is the last day of February.
Millis moved(Millis time, std::int64_t count, Unit unit) {
  if (unit.months == 0) return time + count * unit.length;
  const absl::CivilDay day = day_of(time);
  const absl::CivilMonth month = absl::CivilMonth(day) + count * unit.months;
  if (month.year() < 0 || month.year() > 9999) return kEndOfTime;
  const absl::CivilDay same =
      std::min(absl::CivilDay(month) + (day.day() - 1), absl::CivilDay(month + 1) - 1);
  return start_of(same) + time - start_of(day);
}

Millis rounded(Millis time, Unit unit, RangeEnd end) {
  constexpr Millis kFirstSunday = 3 * kDay;
  const Millis start = unit.months == 0
                           ? floor_to(time - kFirstSunday, unit.length) + kFirstSunday
                           : start_of(absl::CivilDay(
                                 absl::CivilMonth() +
                                 floor_to(absl::CivilMonth(day_of(time)) - absl::CivilMonth(), unit.months)));
  return end == RangeEnd::kFrom ? start : moved(start, 1, unit) - 1;
}

bool is_possible(Millis time) { return -kLatestTime < time && time < kLatestTime; }

std::optional<Millis> parse_date(const std::string& text) {
  constexpr std::size_t kCompactDateSize = 8;
  if (text.size() != kCompactDateSize && std::ranges::all_of(text, is_digit)) {
    Millis time = 0;
    if (std::from_chars(text.data(), text.data() + text.size(), time).ec == std::errc()) return time;
  }
  for (const char* day : {"%Y-%m-%d", "%E4Y%m%d"}) {
    for (const char* clock : {"", "T%H:%M:%E*S", " %H:%M:%E*S", "T%H:%M", " %H:%M", "T%H%M%S"}) {
      for (const char* zone : {"", "%Ez"}) {
        absl::Time time;
        if (absl::ParseTime(fmt::format("{}{}{}", day, clock, zone), text, &time, nullptr))
          return absl::ToUnixMillis(time);
      }
    }
  }
  return std::nullopt;
}

bool is_relative(std::string_view text) { return equals_ignoring_case(text.substr(0, 3), "now"); }

/// Each of Moment's tokens with its text, the longer of two that start alike first.
std::vector<std::pair<std::string_view, std::string>> date_tokens(Millis time) {
  const auto text = [time](const char* format) {
    return absl::FormatTime(format, absl::FromUnixMillis(time), absl::UTCTimeZone());
  };
  const auto number = [&text](const char* format) { return std::to_string(std::stoi(text(format))); };
  // Moment's weeks start on Sunday, and the first is the one with 1 January.
  const int week = (absl::GetYearDay(absl::NextWeekday(day_of(time) - 1, absl::Weekday::saturday)) + 6) / 7;
  return {{"YYYY", text("%Y")},
          {"YY", text("%y")},
          {"Y", text("%Y")},
          {"GGGG", text("%G")},
          {"Q", std::to_string((day_of(time).month() + 2) / 3)},
          {"MMMM", text("%B")},
          {"MMM", text("%b")},
          {"MM", text("%m")},
          {"M", number("%m")},
          {"DDDD", text("%j")},
          {"DDD", number("%j")},
          {"DD", text("%d")},
          {"D", number("%d")},
          {"dddd", text("%A")},
          {"ddd", text("%a")},
          {"dd", text("%a").substr(0, 2)},
          {"d", text("%w")},
          {"e", text("%w")},
          {"E", text("%u")},
          {"WW", text("%V")},
          {"W", number("%V")},
          {"ww", fmt::format("{:02}", week)},
          {"w", std::to_string(week)},
          {"HH", text("%H")},
          {"H", number("%H")},
          {"hh", text("%I")},
          {"h", number("%I")},
          {"mm", text("%M")},
          {"m", number("%M")},
          {"ss", text("%S")},
          {"s", number("%S")},
          {"SSS", text("%E3f")},
          {"A", text("%p")},
          {"a", lower_case(text("%p"))},
          {"ZZ", "+0000"},
          {"Z", "+00:00"},
          {"X", text("%s")},
          {"x", std::to_string(time)}};
}

}  // namespace

std::optional<Millis> apply_date_math(Millis time, std::string_view terms, RangeEnd end) {
  while (!terms.empty() && is_possible(time)) {
    const char sign = terms[0];
    const std::string_view whole = terms.substr(1, terms.find_first_of("+-/", 1) - 1);
    const std::string_view term = without_blanks(whole);
    std::int64_t count = 1;
    const auto [name, error] = std::from_chars(term.data(), term.data() + term.size(), count);
    const std::optional<Unit> unit = unit_named(without_blanks({name, term.data() + term.size()}));
    if (!unit || error == std::errc::result_out_of_range || count > kLargestCount) return std::nullopt;
    if (sign != '/' && sign != '-' && sign != '+') return std::nullopt;
    time = sign == '/' ? rounded(time, *unit, end) : moved(time, sign == '-' ? -count : count, *unit);
    terms.remove_prefix(1 + whole.size());
  }
  return is_possible(time) ? std::optional(time) : std::nullopt;
}

std::optional<Millis> parse_grafana_time(std::string_view text, Millis now, RangeEnd end) {
  if (is_relative(text)) return apply_date_math(now, without_blanks(text.substr(3)), end);
  const std::size_t bars = std::min(text.find("||"), text.size());
  const std::optional<Millis> date = parse_date(std::string(text.substr(0, bars)));
  return date ? apply_date_math(*date, text.substr(std::min(bars + 2, text.size())), end) : std::nullopt;
}

std::optional<TimeRange> parse_grafana_range(std::string_view from, std::string_view to, Millis now) {
  const std::optional<Millis> first = parse_grafana_time(from, now, RangeEnd::kFrom);
  const std::optional<Millis> last = parse_grafana_time(to, now, RangeEnd::kTo);
  if (!first || !last || *last < *first) return std::nullopt;
  return TimeRange{*first, *last};
}

Millis longest_span(std::string_view from, std::string_view to, Millis now) {
  if (const std::size_t slash = from.rfind('/'); is_relative(from) && slash != std::string_view::npos)
    now = apply_date_math(now, from.substr(slash), RangeEnd::kTo).value_or(now);
  const std::optional<TimeRange> range = parse_grafana_range(from, to, now);
  return range ? range->last - range->first : 0;
}

std::string format_date(Millis time, std::string_view pattern) {
  const auto tokens = date_tokens(std::clamp(time, -kLatestTime, kLatestTime));
  std::string text;
  while (!pattern.empty()) {
    const auto token =
        std::ranges::find_if(tokens, [pattern](const auto& each) { return pattern.starts_with(each.first); });
    std::size_t size = 1;
    if (token != tokens.end()) {
      text += token->second;
      size = token->first.size();
    } else if (pattern[0] == '[' && pattern.find(']') != std::string_view::npos) {
      size = pattern.find(']') + 1;
      text += pattern.substr(1, size - 2);
    } else {
      text += pattern[0];
    }
    pattern.remove_prefix(size);
  }
  return text;
}

}  // namespace sketchcar
