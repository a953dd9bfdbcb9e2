#include "sidecar/backfill/pacer.h"

#include <algorithm>

namespace sketchcar {
namespace {

constexpr double kMostLoadUnawaited = 0.5;
constexpr double kMostSlowdown = 10;

Millis pause_for(double load, Millis elapsed) {
  load = std::clamp(load, 1e-6, 1.0);
  return static_cast<Millis>(static_cast<double>(elapsed) * (1 - load) / load);
}

}  // namespace

RepairLimits Pacer::limits() const {
  constexpr std::size_t kHeldSampleWeight = 16;
  RepairLimits limits = limits_;
  limits.samples = settings_.samples_per_request.value_or(limits.samples);
  if (are_replies_held_whole_) limits.samples = std::max<std::size_t>(limits.samples / kHeldSampleWeight, 1);
  limits.may_widen = !settings_.samples_per_request && !are_replies_held_whole_;
  return limits;
}

double Pacer::note_speed(Brought brought, Millis elapsed) {
  // Opening a series costs as much as hundreds of its samples, and shorter requests are mostly noise.
  constexpr std::uint64_t kWorkPerSeries = 300;
  constexpr std::uint64_t kWorkPerRequest = 1'000'000;
  constexpr Millis kTelling = 50;
  const double cost =
      static_cast<double>(std::max(elapsed, kTelling)) /
      static_cast<double>(kWorkPerRequest + brought.samples + kWorkPerSeries * brought.series);
  // It follows a faster server at once, and a slower one only if that lasts.
  const double slowdown = usual_cost_ > 0 ? cost / usual_cost_ : 1;
  usual_cost_ = slowdown <= 1 ? cost : usual_cost_ * std::min(slowdown, 1.05);
  return elapsed > kTelling ? slowdown : 1;
}

Millis Pacer::after_success(const Repair& repair, Brought brought, Millis elapsed) {
  constexpr double kUsualSpread = 3;
  back_off_ = 0;
  limits_.metrics = std::min(2 * limits_.metrics, RepairLimits().metrics);
  if (repair.range.length() >= limits_.length / 2) limits_.length = std::min(2 * limits_.length, kEndOfTime);
  const double slowdown = std::clamp(note_speed(brought, elapsed) / kUsualSpread, 1.0, kMostSlowdown);
  return pause_for(std::min(settings_.max_load, repair.is_awaited ? 1 : kMostLoadUnawaited) / slowdown,
                   elapsed);
}

Millis Pacer::after_failure(const Repair& repair, Millis elapsed) {
  constexpr Millis kLongestRetried = 30 * kDay;
  if (limits_.length == kMinLength) limits_.metrics = std::max<std::size_t>(limits_.metrics / 2, 1);
  if (!repair.metrics.empty())
    limits_.length = std::clamp(repair.range.length() / 2, kMinLength, kLongestRetried);
  back_off_ = std::clamp(2 * back_off_, kFirstBackOff, kMaxBackOff);
  return std::max(back_off_, pause_for(settings_.max_load, elapsed));
}

}  // namespace sketchcar
