#include "promql/model/time_text.h"

#include <absl/time/time.h>
#include <re2/re2.h>

#include <array>
#include <charconv>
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

std::optional<Millis> parse_rfc3339(std::string text) {
  // Unlike Prometheus, Abseil takes blanks, lower case, leap seconds and short fields, and no decimal comma.
  static const RE2 kShape(R"(\d{4}-\d\d-\d\dT\d\d:\d\d:[0-5]\d([.,]\d+)?(Z|[+-]\d\d:\d\d))");
  if (!RE2::FullMatch(text, kShape)) return std::nullopt;
  std::ranges::replace(text, ',', '.');
  absl::Time time;
  if (!absl::ParseTime(absl::RFC3339_full, text, &time, nullptr)) return std::nullopt;
  return absl::ToUnixMillis(time);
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
  const std::optional<Millis> time = seconds ? from_unix_seconds(*seconds) : parse_rfc3339(std::string(text));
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
  return absl::FormatTime("%E4Y-%m-%dT%H:%M:%SZ", absl::FromUnixMillis(time), absl::UTCTimeZone());
}

}  // namespace sketchcar
