#include "promql/model/time_text.h"

#include <array>
#include <charconv>
#include <chrono>
#include <cmath>
#include <limits>

#include "promql/model/ascii.h"
#include "promql/model/number_text.h"

namespace sketchcar {
namespace {

struct Unit {
  std::string_view name;
  Millis length;
};
constexpr std::array<Unit, 7> kUnits = {{{"y", 365 * kDay},
                                         {"w", 7 * kDay},
                                         {"d", kDay},
                                         {"h", kHour},
                                         {"m", kMinute},
                                         {"s", kSecond},
                                         {"ms", 1}}};

// Prometheus holds durations and evaluation times as 64-bit nanoseconds: about 292 years either way.
constexpr std::int64_t kNanosPerMilli = 1'000'000;
constexpr Millis kLongestDuration = std::numeric_limits<std::int64_t>::max() / kNanosPerMilli;
constexpr Millis kFurthestTime = floor_to(kLongestDuration, kSecond) - kSecond;

// Removes and returns the digits, or the non-digits, that start `text`.
std::string_view take_run(std::string_view& text, bool digits) {
  std::size_t size = 0;
  while (size < text.size() && is_digit(text[size]) == digits) ++size;
  const std::string_view run = text.substr(0, size);
  text.remove_prefix(size);
  return run;
}

std::optional<std::int64_t> to_integer(std::string_view digits) {
  std::int64_t value = 0;
  const auto read = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  return read.ec == std::errc() ? std::optional(value) : std::nullopt;
}

// In `shape`, 9 stands for any digit.
bool has_shape(std::string_view text, std::string_view shape) {
  return std::equal(text.begin(), text.end(), shape.begin(), shape.end(),
                    [](char c, char wanted) { return wanted == '9' ? is_digit(c) : c == wanted; });
}

unsigned digits_at(std::string_view text, std::size_t at, std::size_t size = 2) {
  return static_cast<unsigned>(to_integer(text.substr(at, size)).value_or(0));
}

std::optional<Millis> parse_utc_offset(std::string_view text) {
  if (text == "Z") return 0;
  if (!has_shape(text, "+99:99") && !has_shape(text, "-99:99")) return std::nullopt;
  const Millis hours = digits_at(text, 1);
  const Millis minutes = digits_at(text, 4);
  if (hours > 23 || minutes > 59) return std::nullopt;
  return (text[0] == '-' ? -1 : 1) * (hours * kHour + minutes * kMinute);
}

std::optional<Millis> parse_rfc3339(std::string_view text) {
  constexpr std::string_view kShape = "9999-99-99T99:99:99";
  if (!has_shape(text.substr(0, kShape.size()), kShape)) return std::nullopt;
  const std::chrono::year_month_day date{std::chrono::year(static_cast<int>(digits_at(text, 0, 4))),
                                         std::chrono::month(digits_at(text, 5)),
                                         std::chrono::day(digits_at(text, 8))};
  const Millis hour = digits_at(text, 11);
  const Millis minute = digits_at(text, 14);
  const Millis second = digits_at(text, 17);
  if (!date.ok() || hour > 23 || minute > 59 || second > 59) return std::nullopt;

  text.remove_prefix(kShape.size());
  std::string fraction;
  if (text.starts_with('.') || text.starts_with(',')) {
    text.remove_prefix(1);
    fraction = take_run(text, true);
    if (fraction.empty()) return std::nullopt;
  }
  fraction.resize(3, '0');
  const std::optional<Millis> offset = parse_utc_offset(text);
  if (!offset) return std::nullopt;
  return std::chrono::sys_days(date).time_since_epoch().count() * kDay + hour * kHour + minute * kMinute +
         second * kSecond + digits_at(fraction, 0, 3) - *offset;
}

// Prometheus rounds the fraction apart from the whole seconds.
std::optional<Millis> from_unix_seconds(double seconds) {
  if (!(std::abs(seconds) < static_cast<double>(kEndOfTime) / kSecond)) return std::nullopt;
  double whole = 0;
  const double fraction = std::modf(seconds, &whole);
  return static_cast<Millis>(whole) * kSecond + std::llround(fraction * 1000);
}

}  // namespace

Result<Millis> parse_duration(std::string_view text) {
  if (text.empty()) return make_error(ErrorCode::kBadData, "empty duration string");
  if (text == "0") return Millis{0};
  Millis total = 0;
  Millis previous_unit = kEndOfTime;
  for (std::string_view rest = text; !rest.empty();) {
    const std::optional<std::int64_t> count = to_integer(take_run(rest, true));
    const std::string_view name = take_run(rest, false);
    const auto unit = std::find_if(kUnits.begin(), kUnits.end(), [name](Unit u) { return u.name == name; });
    if (count && !name.empty() && unit == kUnits.end()) {
      return make_error(ErrorCode::kBadData, "unknown unit {:?} in duration {:?}", name, text);
    }
    if (!count || name.empty() || unit->length >= previous_unit) {
      return make_error(ErrorCode::kBadData, "not a valid duration string: {:?}", text);
    }
    if (*count > (kLongestDuration - total) / unit->length) {
      return make_error(ErrorCode::kBadData, "duration out of range");
    }
    total += *count * unit->length;
    previous_unit = unit->length;
  }
  return total;
}

Result<Millis> parse_api_duration(std::string_view text) {
  if (const std::optional<double> seconds = parse_float(text)) {
    // Truncated, as in Prometheus, where a step of 1.001 is one second.
    const double nanos = *seconds * 1e9;
    if (std::abs(nanos) < 0x1p63) return static_cast<std::int64_t>(nanos) / kNanosPerMilli;
    return make_error(ErrorCode::kBadData, "cannot parse {:?} to a valid duration. It overflows int64", text);
  }
  if (Result<Millis> duration = parse_duration(text); duration.ok()) return duration;
  return make_error(ErrorCode::kBadData, "cannot parse {:?} to a valid duration", text);
}

Result<Millis> parse_api_time(std::string_view text) {
  const std::optional<double> seconds = parse_float(text);
  const std::optional<Millis> time = seconds ? from_unix_seconds(*seconds) : parse_rfc3339(text);
  if (time && std::abs(*time) <= kFurthestTime) return *time;
  return make_error(ErrorCode::kBadData, "cannot parse {:?} to a valid timestamp", text);
}

std::string format_duration(Millis duration) {
  if (duration == 0) return "0s";
  std::string text = duration < 0 ? "-" : "";
  Millis rest = std::abs(duration);
  for (const auto& [name, length] : kUnits) {
    // 90d reads better than 12w6d.
    if (rest < length || (length > kDay && rest % length != 0)) continue;
    text.append(std::to_string(rest / length)).append(name);
    rest %= length;
  }
  return text;
}

std::string format_seconds(Millis time) {
  const Millis magnitude = std::abs(time);
  return fmt::format("{}{}.{:03}", time < 0 ? "-" : "", magnitude / kSecond, magnitude % kSecond);
}

std::string format_rfc3339(Millis time) {
  constexpr TimeRange kFourDigitYears{-62'167'219'200'000, 253'402'300'799'999};
  if (!kFourDigitYears.contains(time)) return format_seconds(time);
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(floor_div(time, kDay)))};
  const Millis of_day = time - floor_to(time, kDay);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), of_day / kHour,
                     of_day % kHour / kMinute, of_day % kMinute / kSecond);
}

}  // namespace sketchcar
