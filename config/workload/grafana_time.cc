#include "config/workload/grafana_time.h"

#include <array>

#include "config/values.h"
#include "promql/model/time_text.h"

namespace sketchcar {
namespace {

constexpr Millis kMostPoints = 11'000;
constexpr Millis kLongestDuration = 36'500 * kDay;

// The nearest of Grafana's steps. Past a day, it changes over at a week, three weeks and six.
Millis rounded_step(Millis step) {
  constexpr std::array<Millis, 27> kSteps = {
      1,       10,          20,          50,           100,          200,          500,
      kSecond, 2 * kSecond, 5 * kSecond, 10 * kSecond, 15 * kSecond, 20 * kSecond, 30 * kSecond,
      kMinute, 2 * kMinute, 5 * kMinute, 10 * kMinute, 15 * kMinute, 20 * kMinute, 30 * kMinute,
      kHour,   2 * kHour,   3 * kHour,   6 * kHour,    12 * kHour,   kDay};
  for (std::size_t i = 0; i + 1 < kSteps.size(); ++i) {
    if (2 * step <= kSteps[i] + kSteps[i + 1]) return kSteps[i];
  }
  if (step <= 7 * kDay) return kDay;
  if (step <= 21 * kDay) return 7 * kDay;
  return step <= 42 * kDay ? 30 * kDay : 365 * kDay;
}

Millis in_largest_unit(Millis duration) {
  for (const Millis unit : {365 * kDay, kDay, kHour, kMinute, kSecond}) {
    if (duration >= unit) return floor_to(duration, unit);
  }
  return duration;
}

Millis interval_of(const PanelClock& clock, Millis least) {
  const Millis even = clock.range / clock.points;
  return even < least ? least : rounded_step(even);
}

Millis rate_interval_of(const PanelClock& clock) {
  const Millis scrape = clock.min_step.value_or(clock.scrape_interval);
  return std::max(interval_of(clock, clock.min_interval.value_or(clock.scrape_interval)) + scrape,
                  4 * scrape);
}

}  // namespace

std::optional<Millis> parse_grafana_duration(std::string_view text) {
  if (text.starts_with('>')) text.remove_prefix(1);
  text = without_blanks(text);
  if (text.empty()) return std::nullopt;
  const bool is_months = text.ends_with('M');
  if (is_months || is_digit(text.back())) {
    const Result<std::size_t> count = as_count(text.substr(0, text.size() - (is_months ? 1 : 0)));
    const Millis unit = is_months ? 30 * kDay : kSecond;
    if (!count.ok() || *count > static_cast<std::size_t>(kLongestDuration / unit)) return std::nullopt;
    return static_cast<Millis>(*count) * unit;
  }
  const Result<Millis> duration = as_positive_duration(text);
  return duration.ok() && *duration <= kLongestDuration ? std::optional(*duration) : std::nullopt;
}

std::string auto_interval(Millis range, Millis points, Millis least) {
  return format_duration(in_largest_unit(std::max(least, rounded_step(range / points))));
}

Millis PanelClock::step() const {
  if (steps_by_rate_interval) return rate_interval_of(*this);
  const Millis least = min_step.value_or(min_interval.value_or(scrape_interval));
  return std::max(interval_of(*this, least), rounded_step(range / kMostPoints)) * factor;
}

void PanelClock::define_built_ins(Variables& variables) const {
  const auto define = [&variables](const std::string& name, std::string value) {
    variables.emplace(name, Variable{.selected = {std::move(value)}, .is_constant = true});
  };
  define("__interval", format_duration(in_largest_unit(step())));
  define("__interval_ms", std::to_string(step()));
  define("__rate_interval", format_duration(rate_interval_of(*this)));
  define("__rate_interval_ms", std::to_string(rate_interval_of(*this)));
  const Millis seconds = (range + kSecond / 2) / kSecond;
  define("__range", fmt::format("{}s", seconds));
  define("__range_s", std::to_string(seconds));
  define("__range_ms", std::to_string(range));
  define("__auto", auto_interval(range, kAutoIntervalPoints, kLeastAutoInterval));
  variables.emplace("__from", Variable{.selected = {std::to_string(times.first)}});
  variables.emplace("__to", Variable{.selected = {std::to_string(times.last)}});
}

}  // namespace sketchcar
