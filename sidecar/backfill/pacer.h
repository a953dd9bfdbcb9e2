#pragma once

#include <cstdint>

#include "config/settings.h"
#include "precompute/store.h"

namespace sketchcar {

/// Decides how much each backfill request may ask for, and how long to wait after it.
class Pacer {
 public:
  static constexpr Millis kMinLength = 10 * kSecond;
  static constexpr Millis kFirstBackOff = 100;
  static constexpr Millis kMaxBackOff = 5 * kSecond;

  explicit Pacer(const BackfillSettings& settings) : settings_(settings) {}

  RepairLimits limits() const;

  /// A reply of plain samples does not stream, so requests for them are kept much smaller.
  void expect_plain_samples() { are_replies_held_whole_ = true; }

  struct Brought {
    std::uint64_t series = 0;
    std::uint64_t samples = 0;
  };
  // These take the time that the request was in flight, and return the pause that must follow it.
  /// The pause is longer for what nobody waits for, and while Prometheus is slower than it has been.
  Millis after_success(const Repair& repair, Brought brought, Millis elapsed);
  Millis after_failure(const Repair& repair, Millis elapsed);

 private:
  /// How many times slower than usual the request was.
  double note_speed(Brought brought, Millis elapsed);

  BackfillSettings settings_;
  RepairLimits limits_;
  Millis back_off_ = 0;
  bool are_replies_held_whole_ = false;
  double usual_cost_ = 0;  // Milliseconds for a unit of work; 0 until a request has been long enough to tell.
};

}  // namespace sketchcar
