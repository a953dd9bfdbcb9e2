#include "sidecar/upstream/count_outcomes.h"

#include <algorithm>
#include <utility>

namespace sketchcar {

void CountOutcomes::note_shortfall() {
  if (has_fallen_short_) reason_ = "remote write keeps dropping its samples, or bringing them late";
  has_fallen_short_ = true;
  restart_agreements();
}

void CountOutcomes::note_surplus() {
  reason_ =
      "Prometheus lacks samples of it that were written here, as when a second server writes to this "
      "Sketchcar, or series are deleted";
  doubts_history_ = true;
  restart_agreements();
}

void CountOutcomes::note_history(bool agrees) {
  if (agrees) {
    if (reason_.empty() && ++history_agreements_ >= kAgreementsToForgive)
      futile_refetches_ = history_agreements_ = 0;
    return;
  }
  if (reason_.empty()) reason_ = "its history in Prometheus has changed";
  doubts_history_ = true;
  restart_agreements();
}

bool CountOutcomes::note_agreement() {
  silence_ = 0;
  return count_agreement();
}

bool CountOutcomes::note_silence(Millis length) {
  silence_ += length;
  return silence_ > kSilenceToTrust && count_agreement();
}

void CountOutcomes::restart_agreements() {
  agreements_ = history_agreements_ = 0;
  silence_ = 0;
}

bool CountOutcomes::count_agreement() {
  constexpr int kMostDoublings = 9;
  if (++agreements_ < kAgreementsToClear << futile_refetches_) return false;
  reason_.clear();
  has_fallen_short_ = false;
  agreements_ = 0;
  if (doubts_history_) futile_refetches_ = std::min(futile_refetches_ + 1, kMostDoublings);
  return std::exchange(doubts_history_, false);
}

}  // namespace sketchcar
