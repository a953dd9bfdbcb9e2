#include "sidecar/backfill/progress_tracker.h"

#include "promql/model/time_text.h"
#include "sidecar/support/log.h"

namespace sketchcar {
namespace {

constexpr Millis kLogInterval = 5 * kSecond;

std::string in_whole_seconds(Millis duration) { return format_duration(ceil_to(duration, kSecond)); }

}  // namespace

BackfillProgress ProgressTracker::progress() const {
  const std::lock_guard lock(mutex_);
  return progress_;
}

void ProgressTracker::note_request(Millis now) {
  const std::lock_guard lock(mutex_);
  ++progress_.requests;
  if (progress_.is_running) return;
  progress_.is_running = true;
  progress_.fraction_done = 0;
  run_ = {.start = now, .last_logged = now};
}

void ProgressTracker::note_success(std::uint64_t samples, const StoreStatus& left, Millis now) {
  const std::lock_guard lock(mutex_);
  if (!progress_.last_error.empty()) log_info("backfill has resumed");
  progress_.last_error.clear();
  progress_.samples += samples;
  run_.samples += samples;

  if (run_.samples == 0) return;
  const double left_per_done = left.missing_samples / static_cast<double>(run_.samples);
  progress_.fraction_done = 1 / (1 + left_per_done);
  progress_.time_left = static_cast<Millis>(
      std::min(static_cast<double>(now - run_.start) * left_per_done, static_cast<double>(kEndOfTime)));
  if (left.missing_length > 0 && now - run_.last_logged >= kLogInterval) {
    run_.last_logged = now;
    log_info("backfill is {}% done, with {} samples so far and about {} left",
             static_cast<int>(100 * progress_.fraction_done), run_.samples,
             in_whole_seconds(*progress_.time_left));
  }
}

void ProgressTracker::note_failure(std::uint64_t samples, const std::string& error) {
  const std::lock_guard lock(mutex_);
  if (error != progress_.last_error) log_warning("backfill failed and will try again: {}", error);
  progress_.last_error = error;
  progress_.samples += samples;
  progress_.time_left.reset();
  ++progress_.failures;
}

void ProgressTracker::note_nothing_missing(Millis now) {
  const std::lock_guard lock(mutex_);
  if (!progress_.is_running) return;
  if (run_.last_logged != run_.start) {
    log_info("backfill is done: {} samples in {}", run_.samples, in_whole_seconds(now - run_.start));
  }
  progress_.is_running = false;
  progress_.fraction_done = 1;
  progress_.time_left.reset();
}

}  // namespace sketchcar
