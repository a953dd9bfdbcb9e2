#pragma once

#include <cstdint>

#include "config/settings.h"
#include "precompute/store.h"

namespace sketchcar {

/// Decides how much each backfill request asks for, and how long to wait after it. Requests are sized by
/// the plan's profiles where those hold good, and otherwise by what earlier requests brought.
class Pacer {
 public:
  static constexpr Millis kFirstLength = 10 * kMinute;
  static constexpr Millis kMinLength = 10 * kSecond;
  static constexpr std::size_t kMaxMetrics = 500;
  static constexpr Millis kFirstBackOff = 100;
  static constexpr Millis kMaxBackOff = 5 * kSecond;

  explicit Pacer(const BackfillSettings& settings) : settings_(settings) {}

  Millis length() const { return length_; }
  RepairLimits limits() const;

  /// A reply of plain samples does not stream, so requests for them are kept much smaller.
  void set_replies_held_whole(bool are_held_whole) {
    sample_weight_ = are_held_whole ? kHeldSampleWeight : 1;
  }

  /// For metrics whose density is not known yet.
  void start_over() { length_ = std::min(length_, kFirstLength); }

  /// For a request that failed, whose length a profile may have set.
  void stay_within(Millis length) { length_ = std::clamp(length, kMinLength, length_); }
  /// For when nothing is missing, so that one bad request does not slow every later repair.
  void trust_profiles_again() { trusts_profiles_ = true; }

  // These take the time that the request was in flight, and return the pause that must follow it.
  Millis after_success(Millis fetched_length, std::uint64_t samples, Millis elapsed);
  /// A request that a profile sized says nothing of the density of other metrics.
  Millis after_profiled_success(std::uint64_t samples, Millis elapsed);
  Millis after_failure(Millis elapsed);

 private:
  static constexpr std::uint64_t kHeldSampleWeight = 16;

  Millis pause_for_load(Millis elapsed) const;

  BackfillSettings settings_;
  Millis length_ = kFirstLength;
  std::size_t max_metrics_ = kMaxMetrics;
  Millis back_off_ = 0;
  std::uint64_t sample_weight_ = 1;
  bool trusts_profiles_ = true;
};

}  // namespace sketchcar
