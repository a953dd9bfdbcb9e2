#include "sidecar/upstream/count_outcomes.h"

#include <gtest/gtest.h>

#include <string>

namespace sketchcar {
namespace {

/// Plays checks: `-` a shortfall, `+` a surplus, `=` an agreement, `0` five minutes with no sample, and `h`
/// or `H` an older minute that agrees or differs. Gives for each `d` if the metric is then in doubt, `F` if
/// its history is to be fetched, or a dot.
std::string play(std::string_view checks) {
  CountOutcomes outcomes;
  std::string states;
  for (const char check : checks) {
    if (check == '-') outcomes.note_shortfall();
    if (check == '+') outcomes.note_surplus();
    if (check == 'h' || check == 'H') outcomes.note_history(check == 'h');
    if ((check == '=' && outcomes.note_agreement()) || (check == '0' && outcomes.note_silence(5 * kMinute))) {
      states += 'F';
    } else {
      states += outcomes.reason().empty() ? '.' : 'd';
    }
  }
  return states;
}

TEST(CountOutcomes, LastsUntilTheStreamAgreesAgain) {
  struct Case {
    const char* why;
    const char* checks;
    const char* states;
  };
  constexpr Case kCases[] = {
      {"a rare shortfall is only repaired", "-==-==", "......"},
      {"one that recurs is a doubt", "-=-=-==", "..dddd."},
      {"a surplus is a doubt at once, about history too", "+=+===", "ddddF."},
      {"so is an older minute that differs", "hH==", ".ddF"},
      {"where fetching history does not help, the wait doubles", "H==H====", "ddFddddF"},
      {"what was just fetched agrees, and proves nothing", "+==h+====", "ddF.ddddF"},
      {"nor do the pauses of a metric that is seldom written", "+00+00+00", "ddddddddd"},
      {"so its shortfalls add up too", "-00-", "...d"},
      {"but one that has gone for good is cleared", "+00000", "dddddF"},
  };
  for (const auto& [why, checks, states] : kCases) EXPECT_EQ(play(checks), states) << why;
}

TEST(CountOutcomes, ForgetsARefetchAfterLongAgreement) {
  const std::string clean(CountOutcomes::kAgreementsToForgive, 'h');
  EXPECT_TRUE(play("H==" + clean + "H==").ends_with(".ddF"));
  EXPECT_TRUE(play("H==" + clean.substr(1) + "H====").ends_with(".ddddF"));
}

}  // namespace
}  // namespace sketchcar
