#pragma once

#include "promql/model/time.h"

namespace sketchcar {

/// Measures how far behind the stream's front new samples have lately arrived.
///
/// Tables are built that soon, so that most refreshes of a panel find their newest point ready. It is only a
/// forecast: a sample that comes later still withdraws the points that missed it.
class LatenessGauge {
 public:
  void observe(Millis front, Millis earliest_new_sample) {
    if (front == kStartOfTime) return;
    if (began_ == kEndOfTime) began_ = period_start_ = front;
    if (front - period_start_ >= kPeriod) {
      previous_worst_ = worst_;
      worst_ = 0;
      period_start_ = front;
    }
    worst_ = std::max(worst_, front - earliest_new_sample);
  }

  /// The latest time for which no more samples are expected, or kStartOfTime while that is unknown.
  Millis complete_until(Millis front) const {
    if (front - began_ < kWarmUp) return kStartOfTime;
    const Millis worst = std::max(worst_, previous_worst_);
    return front - worst - worst / 4 - kSecond;
  }

 private:
  static constexpr Millis kWarmUp = 2 * kMinute;
  static constexpr Millis kPeriod = 5 * kMinute;

  Millis began_ = kEndOfTime;
  Millis period_start_ = 0;
  Millis worst_ = 0;
  Millis previous_worst_ = 0;
};

}  // namespace sketchcar
