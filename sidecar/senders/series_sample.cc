#include "sidecar/senders/series_sample.h"

namespace sketchcar {
namespace {

constexpr Millis kIdleAfter = 15 * kMinute;

}  // namespace

TrackedSeries* SeriesSample::find(std::uint64_t fingerprint) {
  const auto found = tracks(fingerprint) ? series_.find(fingerprint) : series_.end();
  return found != series_.end() ? &found->second : nullptr;
}

TrackedSeries* SeriesSample::add(std::uint64_t fingerprint, Millis now) {
  if (series_.size() >= capacity_) make_room(now);
  if (!tracks(fingerprint)) return nullptr;
  TrackedSeries& series = series_[fingerprint];
  series.seen_at = now;
  return &series;
}

void SeriesSample::make_room(Millis now) {
  std::erase_if(series_, [now](const auto& series) { return now - series.second.seen_at > kIdleAfter; });
  if (series_.size() <= capacity_ / 4 * 3) return;
  mask_ = mask_ << 1 | 1;
  std::erase_if(series_, [this](const auto& series) { return !tracks(series.first); });
}

}  // namespace sketchcar
