#pragma once

#include <cstdint>

#include "config/settings.h"
#include "promql/model/time.h"

namespace sketchcar {

/// Decides how much each backfill request asks for, and how long to wait after it.
class Pacer {
 public:
  static constexpr Millis kFirstLength = 10 * kMinute;
  static constexpr Millis kMinLength = 10 * kSecond;
  static constexpr Millis kMaxLength = 7 * kDay;
  static constexpr std::size_t kMaxMetrics = 500;
  static constexpr Millis kFirstBackOff = 100;
  static constexpr Millis kMaxBackOff = 5 * kSecond;

  explicit Pacer(const BackfillSettings& settings) : settings_(settings) {}

  Millis length() const { return length_; }
  std::size_t max_metrics() const { return max_metrics_; }

  /// For metrics whose density is not known yet.
  void start_over() { length_ = std::min(length_, kFirstLength); }

  // These take the time that the request was in flight, and return the pause that must follow it.
  Millis after_success(Millis fetched_length, std::uint64_t samples, Millis elapsed);
  Millis after_failure(Millis elapsed);

 private:
  Millis pause_for_load(Millis elapsed) const;

  BackfillSettings settings_;
  Millis length_ = kFirstLength;
  std::size_t max_metrics_ = kMaxMetrics;
  Millis back_off_ = 0;
};

}  // namespace sketchcar
