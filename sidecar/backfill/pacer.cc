#include "sidecar/backfill/pacer.h"

#include <algorithm>

namespace sketchcar {
namespace {

/// An empty stretch says little about the one before it, so growth takes a few steps.
constexpr Millis kMaxGrowth = 8;

}  // namespace

RepairLimits Pacer::limits() const {
  return {.length = length_,
          .metrics = max_metrics_,
          .samples = std::max<std::size_t>(settings_.samples_per_request / sample_weight_, 1),
          .trusts_profiles = trusts_profiles_ && sample_weight_ == 1};
}

Millis Pacer::after_success(Millis fetched_length, std::uint64_t samples, Millis elapsed) {
  back_off_ = 0;
  max_metrics_ = std::min(2 * max_metrics_, kMaxMetrics);
  // A hole shorter than a scrape interval says nothing about density.
  if (fetched_length >= std::min(length_, kMinute)) {
    const double ideal = static_cast<double>(fetched_length) *
                         static_cast<double>(settings_.samples_per_request) /
                         static_cast<double>(std::max<std::uint64_t>(sample_weight_ * samples, 1));
    const Millis longest = std::min(std::max(length_, kMaxGrowth * fetched_length), RepairLimits::kLongest);
    length_ = std::max(static_cast<Millis>(std::min(ideal, static_cast<double>(longest))), kMinLength);
  }
  return pause_for_load(elapsed);
}

Millis Pacer::after_profiled_success(std::uint64_t samples, Millis elapsed) {
  constexpr std::uint64_t kTolerableExcess = 2;
  back_off_ = 0;
  max_metrics_ = std::min(2 * max_metrics_, kMaxMetrics);
  trusts_profiles_ = samples / kTolerableExcess <= settings_.samples_per_request;
  return pause_for_load(elapsed);
}

Millis Pacer::after_failure(Millis elapsed) {
  trusts_profiles_ = false;
  if (length_ == kMinLength) max_metrics_ = std::max<std::size_t>(max_metrics_ / 2, 1);
  length_ = std::max(length_ / 2, kMinLength);
  back_off_ = std::clamp(2 * back_off_, kFirstBackOff, kMaxBackOff);
  return std::max(back_off_, pause_for_load(elapsed));
}

Millis Pacer::pause_for_load(Millis elapsed) const {
  const double load = std::clamp(settings_.max_load, 1e-6, 1.0);
  return static_cast<Millis>(static_cast<double>(elapsed) * (1 - load) / load);
}

}  // namespace sketchcar
