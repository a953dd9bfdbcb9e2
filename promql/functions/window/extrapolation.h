#pragma once

#include <limits>

#include "promql/functions/placed_windows.h"
#include "promql/model/seconds.h"

namespace sketchcar {

/// Where a window's samples lie in it, which is nearly all that extrapolation depends on.
struct Spacing {
  double lead = 0;  ///< Milliseconds from the window's start to the first sample.
  double sampled = 0;
  double count = 0;
};

/// The scaling of the change between a window's outer samples to the whole window.
class Extrapolation {
 public:
  Extrapolation(bool is_per_second, const Windows& windows)
      : length_(static_cast<double>(windows.length)),
        divisor_(is_per_second ? to_seconds(windows.length) : 1),
        limits_first_(windows.dialect.since(2, 51)) {}

  /// `zero_share` is how long before the first sample a counter would have been zero, as a share of the
  /// sampled time.
  [[gnu::always_inline]] double factor(const Spacing& spacing, double zero_share = kNeverZero) const {
    const double sampled = spacing.sampled / kSecond;
    const double gap = sampled / (spacing.count - 1);
    const auto limited = [gap](double reach) { return reach >= gap * 1.1 ? gap / 2 : reach; };
    const auto above_zero = [&](double reach) { return std::min(reach, sampled * zero_share); };

    const double lead = spacing.lead / kSecond;
    const double before = limits_first_ ? above_zero(limited(lead)) : limited(above_zero(lead));
    const double after = limited((length_ - spacing.lead - spacing.sampled) / kSecond);
    return (sampled + before + after) / sampled / divisor_;
  }

  double of_counter(const Spacing& spacing, double first, double change) const {
    return change * (change > 0 && first >= 0 ? factor(spacing, first / change) : factor(spacing));
  }

 private:
  static constexpr double kNeverZero = std::numeric_limits<double>::infinity();

  double length_;
  double divisor_;
  bool limits_first_;
};

inline Spacing spacing_of(Millis first, Millis last, std::size_t count, const Windows& windows,
                          std::size_t step) {
  return {static_cast<double>(first - (windows.ends.at(step) - windows.length)),
          static_cast<double>(last - first), static_cast<double>(static_cast<std::int64_t>(count))};
}

}  // namespace sketchcar
