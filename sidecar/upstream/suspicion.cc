#include "sidecar/upstream/suspicion.h"

#include <algorithm>

namespace sketchcar {

void Suspicion::note_shortfall() {
  if (has_fallen_short_) reason_ = "remote write keeps dropping its samples, or bringing them late";
  has_fallen_short_ = true;
  agreements_ = 0;
}

void Suspicion::note_surplus() {
  reason_ =
      "Prometheus lacks samples of it that were written here, as when a second server writes to this "
      "Sketchcar, or series are deleted";
  doubts_history_ = true;
  agreements_ = 0;
}

void Suspicion::note_history(bool agrees) {
  if (agrees) {
    futile_refetches_ = 0;
    return;
  }
  if (reason_.empty()) reason_ = "its history in Prometheus has changed";
  doubts_history_ = true;
  agreements_ = 0;
}

bool Suspicion::note_agreement() {
  constexpr int kMostDoublings = 9;
  if (++agreements_ < kAgreementsToClear << futile_refetches_) return false;
  const bool needs_refetch = doubts_history_;
  const int refetches = std::min(futile_refetches_ + (needs_refetch ? 1 : 0), kMostDoublings);
  *this = Suspicion();
  futile_refetches_ = refetches;
  return needs_refetch;
}

}  // namespace sketchcar
