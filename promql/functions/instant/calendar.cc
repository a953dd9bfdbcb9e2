// time, timestamp, and the parts of a date in UTC.

#include <array>
#include <chrono>
#include <cmath>

#include "promql/functions/instant/families.h"
#include "promql/functions/rows.h"
#include "promql/model/seconds.h"

namespace sketchcar {
namespace {

namespace chrono = std::chrono;

/// The calendar of <chrono> ends 32,767 years from year 0.
constexpr double kFarthestSeconds = 9e11;

Result<Matrix> evaluation_time(const Invocation& invocation) {
  Matrix times = make_scalar(invocation.grid.count, 0);
  map_values(times, [&](double, std::size_t step) { return to_seconds(invocation.grid.at(step)); });
  return times;
}

/// Of anything but a selector, whose samples keep their own times.
Result<Matrix> timestamp(const Invocation& invocation) {
  const Matrix& input = invocation.arguments[0];
  Matrix times(input.steps());
  times.doubt.delta = input.doubt.delta;
  for (std::size_t row = 0; row < input.rows(); ++row)
    times.accept(input.labels(row), {input.row(row).values});
  map_values(times, [&](double, std::size_t step) { return to_seconds(invocation.grid.at(step)); });
  return drop_names(std::move(times));
}

chrono::sys_days day_at(Millis time) { return chrono::sys_days(chrono::days(floor_div(time, kDay))); }
chrono::year_month_day date_at(Millis time) { return day_at(time); }

std::int64_t minute(Millis time) { return (time - floor_to(time, kHour)) / kMinute; }
std::int64_t hour(Millis time) { return (time - floor_to(time, kDay)) / kHour; }
std::int64_t day_of_week(Millis time) { return chrono::weekday(day_at(time)).c_encoding(); }
std::int64_t day_of_month(Millis time) { return static_cast<unsigned>(date_at(time).day()); }
std::int64_t month(Millis time) { return static_cast<unsigned>(date_at(time).month()); }
std::int64_t year(Millis time) { return static_cast<int>(date_at(time).year()); }

std::int64_t day_of_year(Millis time) {
  return (day_at(time) - chrono::sys_days(date_at(time).year() / chrono::January / 1)).count() + 1;
}

std::int64_t days_in_month(Millis time) {
  const chrono::year_month_day date = date_at(time);
  return static_cast<unsigned>((date.year() / date.month() / chrono::last).day());
}

template <std::int64_t (*kPart)(Millis)>
Result<Matrix> part_of_date(const Invocation& invocation) {
  Matrix matrix = invocation.arguments.empty() ? *evaluation_time(invocation) : invocation.take(0);
  bool all_are_dates = true;
  map_values(matrix, [&](double seconds, std::size_t) {
    all_are_dates = all_are_dates && std::abs(seconds) < kFarthestSeconds;
    return all_are_dates ? static_cast<double>(kPart(static_cast<Millis>(seconds) * kSecond)) : 0;
  });
  if (all_are_dates) return drop_names(std::move(matrix));
  // For NaN and the infinities, Prometheus's answer depends on its processor.
  return make_error(ErrorCode::kUnsupported, "{}() of a value that is no date", invocation.call.function);
}

template <std::int64_t (*kPart)(Millis)>
constexpr InstantFunction date_function(std::string_view name) {
  return {.name = name, .apply = part_of_date<kPart>, .reads_the_time = true};
}

constexpr std::array kFunctions{
    InstantFunction{.name = "time", .apply = evaluation_time, .reads_the_time = true},
    InstantFunction{.name = "timestamp",
                    .apply = timestamp,
                    .tolerance = Tolerance::kRankErrorToo,
                    .reads_the_time = true},
    date_function<minute>("minute"),
    date_function<hour>("hour"),
    date_function<day_of_week>("day_of_week"),
    date_function<day_of_month>("day_of_month"),
    date_function<day_of_year>("day_of_year"),
    date_function<days_in_month>("days_in_month"),
    date_function<month>("month"),
    date_function<year>("year"),
};

}  // namespace

std::span<const InstantFunction> calendar_functions() { return kFunctions; }

}  // namespace sketchcar
