// The frames of the first release, in both directions.

#include <gmock/gmock.h>

#include "precompute/global/released/writer.h"
#include "tests/hub/world.h"

namespace sketchcar::testing {
namespace {

using ::testing::ElementsAre;

constexpr Grid kFirstWindow{kEpoch + kWindow, kWindow, 1};

std::string example(const std::string& name) { return contents_of("tests/hub/examples/" + name); }

/// The data and the plan of the examples, at a hub whose edge speaks only in released frames.
class Released : public ::testing::Test {
 protected:
  Released() {
    world.edges[0].is_reachable = false;
    world.write_until(kEpoch + 14 * kMinute);
    world.restart_hub();
  }
  std::int64_t take(std::string_view frame) {
    return world.hub->reception.take_released(frame, /*is_awaited=*/false).reply.outcome();
  }
  void expect_right_answers() const {
    for (const std::string& query : world.options.queries) EXPECT_TRUE(world.is_right(query, kFirstWindow));
    EXPECT_TRUE(world.is_right("sum(sum_over_time(level[14m]))", world.present()));
  }

  World world{
      {made_of(2, kHour, [](int series, int scrape) { return series + scrape; })},
      {.queries = {"sum(sum_over_time(level[10m]))", "quantile_over_time(0.5, level[10m])", "sum(level)"},
       .query = {.target = {.relative = 0.06, .delta = 0.01}, .step = kWindow, .window = kWindow}}};
};

TEST_F(Released, AFrameStillReadsAndOutlastsARestart) {
  take(example("frame-1"));
  expect_right_answers();
  world.restart_hub();
  expect_right_answers();
}

TEST_F(Released, WhatIsWrittenForAReleasedHubReadsBack) {
  SimulatedEdge& edge = world.edges[0];
  frames::Frame head;
  head.set_edge_id(edge.id);
  head.set_epoch(1);
  head.set_plan_id(static_cast<std::int64_t>(world.hub->planning.released()->plan_id));
  ReleasedWriter writer(head, *ReleasedPlan::decode(example("hub-plan-1")), edge.site, 0.05);
  Pusher pusher({.epsilon = 0.05});
  for (const auto& [id, local] : writer.streams()) pusher.want(local, TimeSet(kAllTime), kEndOfTime);
  for (const std::string& frame : writer.write(pusher.check({world.now}, edge), edge.rig.store.progress()))
    EXPECT_EQ(take(frame), static_cast<int>(ReleasedOutcome::kApplied));
  expect_right_answers();
}

TEST_F(Released, DamageInTransitIsNoticed) {
  const std::string frame = example("frame-1");
  for (std::size_t at = 0; at < frame.size(); ++at) {
    std::string damaged = frame;
    damaged[at] = static_cast<char>(damaged[at] ^ (1 << at % 8));
    ASSERT_EQ(take(damaged), static_cast<int>(ReleasedOutcome::kSendAgain));
    ASSERT_EQ(take(frame.substr(0, at)), static_cast<int>(ReleasedOutcome::kSendAgain));
  }
}

TEST(ReleasedMessages, KeepTheirIdsAndTheirBytes) {
  const ReleasedPlan plan = *ReleasedPlan::decode(example("hub-plan-1"));
  EXPECT_EQ(plan.encode(), example("hub-plan-1"));
  EXPECT_EQ(ReleasedPlan::id_of(plan.encode()), 0x7339adfffce89655U);
  std::vector<std::uint64_t> ids(plan.streams.size());
  std::ranges::transform(plan.streams, ids.begin(), released_id);
  EXPECT_THAT(ids, ElementsAre(0xcff12ebb9a2cb585U, 0x99609cf35eb58a35U, 0x1774d846f9953fffU));
  frames::Frame frame = *open_frame(example("frame-1"));
  frame.clear_checksum();
  EXPECT_EQ(seal_frame(frame), example("frame-1"));
}

}  // namespace

}  // namespace sketchcar::testing
