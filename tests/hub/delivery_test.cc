// Each frame applies once and in its turn, whatever befalls it.

#include <gmock/gmock.h>
#include <random>

#include "tests/hub/world.h"

namespace sketchcar::testing {
namespace {

using ::testing::HasSubstr;

constexpr const char* kTotal = "sum(sum_over_time(level[2m]))";
constexpr Grid kEarly{kEpoch + 6 * kMinute, kMinute, 4};

/// Series come and go, so that each epoch numbers its rows differently.
Dataset ramp() {
  return made_of(3, kHour, [](int series, int scrape) {
    return series > 0 && (scrape / 90 + series) % 3 == 0 ? absent_value() : 0.1 * scrape + series;
  });
}

class Frames : public ::testing::Test {
 protected:
  Frames() {
    world.carry = [this](const wire::Report& frame) { world.deliver(sent.emplace_back(frame)); };
    world.refuse_calls();
    world.run_until(kEpoch + 14 * kMinute, kMinute);
  }
  Grid so_far() const { return Grid::multiples(kMinute, {kEarly.start, world.now - kMinute}); }
  HubEdge::State state() const { return world.hub->fleet.find("e0")->state(); }

  World world{{ramp()}, {.queries = {kTotal, "level"}}};
  SimulatedEdge& edge = world.edges[0];
  std::vector<wire::Report> sent;
};

TEST_F(Frames, ARepeatChangesNothingAndAGapBeginsAnEpoch) {
  for (const wire::Report& frame : sent) world.deliver(frame);
  EXPECT_EQ(state().resyncs, 0);
  world.write_until(world.now + kMinute);
  ASSERT_FALSE(edge.check().empty());
  world.run_until(world.now + 2 * kMinute, kMinute);
  EXPECT_EQ(state().resyncs, 1);
  EXPECT_TRUE(world.is_right(kTotal, so_far()));
}

TEST_F(Frames, ALateSampleAmendsWhatWasPushed) {
  const Dataset late = {{Labels{{kNameLabel, "level"}, {"pod", "late"}}, {{kEarly.start, 1000}}}};
  edge.rig.write(late, kAllTime);
  edge.data.insert(*late.begin());
  world.exchange();
  EXPECT_TRUE(world.is_right(kTotal, so_far()));
  EXPECT_TRUE(world.is_right("level", so_far()));
}

TEST_F(Frames, WhatTheEdgeNoLongerVouchesForIsOnlyALastResort) {
  edge.takes_calls = true;
  const auto change_untold = [&](const char* pod) {
    const Dataset late = {{Labels{{kNameLabel, "level"}, {"pod", pod}}, {{kEarly.start, 1000}}}};
    edge.rig.write(late, kAllTime);
    edge.data.insert(*late.begin());
    edge.rig.store.take_changes(kEndOfTime);
  };
  change_untold("before a restart");
  edge.restart();
  world.exchange();
  EXPECT_TRUE(world.is_right(kTotal, so_far()));
  EXPECT_EQ(edge.calls, 0);

  world.settings.queries.clear();
  world.hub->planning.configure(world.settings);
  world.exchange();
  change_untold("after the stream has ended");
  EXPECT_TRUE(world.is_right(kTotal, so_far()));
  edge.is_reachable = false;
  EXPECT_EQ(refusal_of(world.ask(kTotal, so_far())), "answered");
}

TEST_F(Frames, WhatTheEdgeComesToDoubtIsWithdrawn) {
  edge.rig.store.rebuild(whole_metric("level"), {kEarly.start, kEarly.start + kMinute});
  world.run_until(world.now + kCheck);
  EXPECT_THAT(world.ask(kTotal, so_far())->warnings, ::testing::ElementsAre(HasSubstr("is missing")));
}

TEST_F(Frames, TheLogRestoresAHubWhoseEdgeIsAway) {
  const Result<Answer> before = world.ask(kTotal, so_far());
  edge.is_reachable = false;
  for (int restart = 0; restart < 2; ++restart) {  // From the records, and then from their checkpoint.
    world.restart_hub();
    world.exchange();
    EXPECT_TRUE(are_identical(world.ask(kTotal, so_far()), before));
  }
}

TEST_F(Frames, StrangersAndOlderProcessesAreRefused) {
  wire::Report hello = edge.hello();
  edge.restart();
  world.exchange();
  EXPECT_THAT(world.hub->reception.take(hello, 0).error().message, HasSubstr("its own transmit.edge_id"));
  hello.set_edge_id("other");
  EXPECT_THAT(world.hub->reception.take(hello, 0).error().message, HasSubstr("not in the hub's hub.edges"));
}

TEST_F(Frames, UnitsPastRetentionAreFreed) {
  world.settings.storage.retention = 10 * kMinute;
  world.settings.queries.clear();
  world.run_until(kEpoch + 45 * kMinute, kMinute);
  world.hub->archive.maintain();
  EXPECT_TRUE(world.is_right(kTotal, kEarly));  // A planned query keeps its own history.
  world.hub->planning.configure(world.settings);
  world.run_until(world.now + 20 * kMinute, kMinute);
  world.settings.storage.memory_limit_bytes = 0;
  world.hub->archive.maintain();
  EXPECT_FALSE(world.ask(kTotal, kEarly).ok());
}

TEST(FaultyNetwork, NoScheduleGivesAWrongAnswerOrLosesAUnit) {
  constexpr Millis kFaultsEnd = kEpoch + 16 * kMinute;
  for (std::uint64_t seed = 0; seed < 40 && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    World world({ramp(), ramp()}, {.queries = {kTotal, "level"}, .hub = {.declines_partial = true}});
    world.refuse_calls();
    std::mt19937_64 dice(seed);
    const auto happens = [&](std::uint64_t percent) {
      return world.now < kFaultsEnd && dice() % 100 < percent;
    };
    std::vector<wire::Report> delayed;
    world.carry = [&](const wire::Report& frame) {
      if (happens(20)) delayed.push_back(frame);
      if (!happens(20)) world.deliver(frame);
      if (!delayed.empty() && happens(30)) world.deliver(delayed[dice() % delayed.size()]);
    };
    world.run_until(kFaultsEnd + 3 * kMinute, kMinute, [&] {
      for (const std::string& query : world.options.queries) {
        if (world.now <= kEarly.end() || !world.ask(query, kEarly).ok()) continue;

        ASSERT_TRUE(world.is_right(query, kEarly));
      }
      if (happens(10)) world.edges[dice() % 2].restart();
      if (happens(10)) world.restart_hub();
    });
    for (const std::string& query : world.options.queries)
      EXPECT_TRUE(world.is_right(query, Grid::multiples(kMinute, {kEarly.start, kFaultsEnd})));
  }
}

}  // namespace

}  // namespace sketchcar::testing
