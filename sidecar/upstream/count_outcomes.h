#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "promql/model/time.h"

namespace sketchcar {

/// What the counts of one metric's samples have shown lately, and whether it may still be answered here.
/// A repair mends one stretch, but not a cause that goes on, nor history that Prometheus no longer has.
class CountOutcomes {
 public:
  /// How many checks of the stream must agree in a row to end a doubt. It doubles each time that fetching
  /// the history again has not helped.
  static constexpr int kAgreementsToClear = 2;
  /// So many older stretches must agree in a row, with no doubt between, to show that it has helped.
  static constexpr int kAgreementsToForgive = 100;
  /// A metric that is seldom written agrees between its samples whatever is wrong with them. So stretches
  /// with no sample count only once they have lasted this long.
  static constexpr Millis kSilenceToTrust = 15 * kMinute;

  CountOutcomes() = default;
  /// Goes on with a doubt from before a restart.
  CountOutcomes(std::string reason, bool doubts_history)
      : reason_(std::move(reason)), doubts_history_(doubts_history) {}

  /// Empty unless the metric is in doubt.
  std::string_view reason() const { return reason_; }
  bool doubts_history() const { return doubts_history_; }

  /// The stream brought fewer samples than Prometheus has. Once is forgiven.
  void note_shortfall();
  /// The stream brought more.
  void note_surplus();
  /// It brought as many. Returns true if this ends a doubt about history, which must then be fetched again.
  [[nodiscard]] bool note_agreement();
  /// Neither side has a sample in a stretch this long. Returns as note_agreement() does.
  [[nodiscard]] bool note_silence(Millis length);
  /// For an older stretch.
  void note_history(bool agrees);

 private:
  void restart_agreements();
  bool count_agreement();

  std::string reason_;
  bool doubts_history_ = false;
  bool has_fallen_short_ = false;
  int agreements_ = 0;
  int history_agreements_ = 0;
  int futile_refetches_ = 0;
  Millis silence_ = 0;
};

}  // namespace sketchcar
