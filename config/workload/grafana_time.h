#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "config/workload/variables.h"
#include "promql/model/time.h"

namespace sketchcar {

/// A positive duration as Grafana writes it: "30s", ">1m", "1M" for a month, or bare seconds.
std::optional<Millis> parse_grafana_duration(std::string_view text);

constexpr Millis kAutoIntervalPoints = 30;
constexpr Millis kLeastAutoInterval = 10 * kSecond;

/// The value of an interval variable that is set to "auto".
std::string auto_interval(Millis range, Millis points, Millis least);

/// What decides the step of one query of a panel.
struct PanelClock {
  Millis range = 6 * kHour;
  Millis points = 1000;  ///< Grafana takes the panel's width in pixels, unless it is set.
  Millis scrape_interval = 15 * kSecond;
  std::optional<Millis> min_interval;   ///< The panel's.
  std::optional<Millis> min_step;       ///< The query's, which also stands in for the scrape interval.
  bool steps_by_rate_interval = false;  ///< Its min step is $__rate_interval.
  Millis factor = 1;
  TimeRange times{0, 0};  ///< Where the range lies just now.

  Millis step() const;
  /// Adds $__interval, $__rate_interval, $__range, $__from and their kin, unless they are defined.
  void define_built_ins(Variables& variables) const;
};

}  // namespace sketchcar
