// Edges that hold the same series, or that cannot be told apart.

#include <gmock/gmock.h>

#include "tests/optimizer/hub_rig.h"

namespace sketchcar::testing {
namespace {

using ::testing::HasSubstr;

constexpr Millis kLength = 25 * kMinute;
constexpr Grid kFirstWindow{kEpoch + kWindow, 1, 1};

/// Ones, for the pods from `first` to `last`, from the scrape `from` on.
Dataset pods(int first, int last, int from = 0) {
  return made_of(last + 1, kLength, [=](int series, int scrape) {
    return series >= first && from <= scrape ? 1 : absent_value();
  });
}

std::string refusal_of(const Result<Answer>& answer) {
  return answer.ok() ? "it is answered" : answer.error().message;
}

TEST(HubOrigins, NoSeriesCountsTwice) {
  struct Case {
    const char* query;
    std::optional<Family> family;
  };
  const Case cases[] = {{"level"},
                        {"max_over_time(level[10m])"},
                        {"sum(level)"},
                        {"count by (service) (level)"},
                        {"avg(level)"},
                        {"quantile(0.5, level)"},
                        {"sum(rate(level[1m]))"},
                        {"sum(sum_over_time(level[10m]))"},
                        {"sum by (pod) (sum_over_time(level[10m]))", Family::kCountMin}};
  for (const auto& [query, family] : cases) {
    for (const bool has_labels : {false, true}) {
      FleetOptions options{.queries = {query},
                           .hints = {.l1 = 100, .smallest = 20},
                           .has_external_labels = has_labels,
                           .shared_cluster = "same"};
      options.query.family = family;
      options.query.target.relative = 0.5;
      Fleet fleet({pods(0, 2), pods(2, 4)}, options);
      fleet.run_until(kEpoch + 13 * kMinute, kMinute);
      for (const Grid& when : {kFirstWindow, fleet.present()}) {
        EXPECT_FALSE(fleet.ask(query, when).ok()) << query;
      }
      EXPECT_THAT(refusal_of(fleet.ask(query, kFirstWindow)), HasSubstr("its own external labels")) << query;
    }
  }
}

TEST(HubOrigins, WhatARepeatCannotChangeIsAnswered) {
  Fleet fleet({pods(0, 2), pods(0, 2)},
              {.queries = {"max(level)", "min(min_over_time(level[10m]))"}, .has_external_labels = false});
  fleet.run_until(kEpoch + 13 * kMinute, kMinute);
  for (const std::string& query : fleet.options.queries) EXPECT_TRUE(fleet.is_right(query, kFirstWindow));
}

TEST(HubOrigins, EdgesWithoutLabelsAreSummedWhileTheirSeriesDiffer) {
  Dataset second = pods(0, 0, 200);
  for (const auto& [labels, samples] : pods(3, 4)) {
    if (!samples.empty()) second[labels] = samples;
  }
  Fleet fleet({pods(0, 2), second}, {.queries = {"sum(level)"}, .has_external_labels = false});
  fleet.run_until(kEpoch + 13 * kMinute, kMinute);
  const auto first_sum = [&] {
    const Result<Answer> answer = fleet.ask("sum(level)", kFirstWindow);
    return answer.ok() ? answer->matrix.row(0).values[0] : -1;
  };
  EXPECT_EQ(first_sum(), 5);
  for (Site& site : fleet.sites) site.edge->resync();
  fleet.run_until(kEpoch + 20 * kMinute, kMinute);
  EXPECT_THAT(refusal_of(fleet.ask("sum(level)", fleet.present())), HasSubstr("\"e0\" and \"e1\""));
  EXPECT_EQ(first_sum(), 5);
}

TEST(HubOrigins, ARepeatIsRememberedUntilItsUnitsAreSentAgain) {
  Fleet fleet({pods(0, 2), pods(0, 2)}, {.queries = {"sum(level)"}, .shared_cluster = "same"});
  fleet.run_until(kEpoch + 13 * kMinute, kMinute);
  for (Site& site : fleet.sites) site.edge->resync();
  fleet.run_until(kEpoch + 16 * kMinute, kMinute);

  std::unique_ptr<Hub> restored = fleet.make_hub();
  const auto restore = [&](std::string_view frame) {
    EXPECT_EQ(restored->receive(frame, Hub::Route::kOwnLog).outcome, FrameReply::Outcome::kApplied);
    return Status();
  };
  ASSERT_TRUE(fleet.hub->checkpoint(restore, [] { return Status(); }).ok());
  fleet.hub = std::move(restored);
  for (const Grid& when : {kFirstWindow, fleet.present()}) {
    EXPECT_THAT(refusal_of(fleet.ask("sum(level)", when)), HasSubstr("would count twice"));
  }

  fleet.options.shared_cluster.clear();
  for (Site& site : fleet.sites) fleet.restart(site);
  fleet.exchange();
  fleet.run_until(kEpoch + 18 * kMinute, kMinute);
  EXPECT_TRUE(fleet.is_right("sum(level)", {kEpoch + kWindow, kMinute, 9}));
}

}  // namespace
}  // namespace sketchcar::testing
