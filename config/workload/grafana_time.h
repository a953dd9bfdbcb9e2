#pragma once

#include <optional>
#include <string_view>

#include "config/workload/variables.h"
#include "promql/model/time.h"

namespace sketchcar {

/// A positive duration as Grafana writes it: "30s", ">1m", "1M" for a month, or bare seconds.
std::optional<Millis> parse_grafana_duration(std::string_view text);

/// How long ago a time such as "now-6h" or "now-1d/d" can be, at most. Nothing for a date.
std::optional<Millis> parse_time_ago(std::string_view text);

/// What decides the step of one query of a panel.
struct PanelClock {
  Millis range = 6 * kHour;
  Millis points = 1000;  ///< Grafana takes the panel's width in pixels, unless it is set.
  Millis scrape_interval = 15 * kSecond;
  std::optional<Millis> min_step;
  bool steps_by_rate_interval = false;  ///< Its min step is $__rate_interval.
  Millis factor = 1;

  Millis step() const;
  /// Adds $__interval, $__rate_interval, $__range and their kin.
  void define_built_ins(Variables& variables) const;
};

}  // namespace sketchcar
