// A hub whose edges send at once, while it is queried, planned, checkpointed and tidied.

#include "tests/concurrency/chores.h"
#include "tests/optimizer/hub_rig.h"

namespace sketchcar::testing {
namespace {

constexpr Millis kEnd = kEpoch + 32 * kMinute;
constexpr Grid kFirstWindow{kEpoch + kWindow, kWindow, 1};

Dataset ramp() {
  return made_of(4, kEnd - kEpoch, [](int series, int scrape) { return 1 + series + scrape; });
}

TEST(BusyHub, AnswersStayRightWhileEdgesSend) {
  Fleet fleet({ramp(), ramp()},
              {.queries = {"sum(sum_over_time(level[10m]))", "max_over_time(level[10m])", "sum(level)"}});
  fleet.run_until(kEpoch + 14 * kMinute, kMinute);
  std::map<std::string, Answer> truths;
  for (const std::string& text : fleet.options.queries) truths[text] = fleet.truth(text, kFirstWindow);

  // The fleet's own clock is not for threads.
  std::atomic<Millis> now = fleet.now;
  const Clock clock = [&now] { return now.load(); };
  const HubOptions options{.edges = {"e0", "e1"}, .silence_limit = kHour, .clock = clock};
  const auto copy_of = [&](Hub& original) {
    auto copy = std::make_unique<Hub>(options);
    copy->set_plan(fleet.planning.plan);
    const auto take = [&](std::string_view frame) {
      EXPECT_EQ(copy->receive(frame, Hub::Route::kOwnLog).outcome, FrameReply::Outcome::kApplied);
      return Status();
    };
    EXPECT_TRUE(original.checkpoint(take, [] { return Status(); }).ok());
    return copy;
  };
  const auto check = [&](const Hub& hub) {
    for (const auto& [text, expected] : truths)
      EXPECT_TRUE(keeps_its_word(hub.evaluate({.expr = parsed(text), .grid = kFirstWindow}), expected))
          << text;
  };
  fleet.hub = copy_of(*fleet.hub);
  Hub& hub = *fleet.hub;

  std::vector<std::function<void()>> jobs = {
      [&] { check(hub); }, [&] { check(*copy_of(hub)); }, [&] { hub.maintain(); },
      [&] { hub.set_plan(fleet.planning.plan); }, [&] { EXPECT_EQ(hub.edge_statuses().size(), 2); }};
  for (Site& site : fleet.sites) {
    site.edge.reset();
    site.edge =
        std::make_unique<Edge>(site.store->store, EdgeOptions{.id = site.id, .instance = 99, .clock = clock});
    site.edge->follow(fleet.planning.plan, {{"cluster", site.id}});
    jobs.emplace_back([&] {
      if (const std::string* frame = site.edge->next_frame())
        site.edge->take_reply(hub.receive(*frame, Hub::Route::kDirect));
    });
    jobs.emplace_back([&] { site.store->store.maintain(); });
  }
  {
    const Chores chores(jobs);
    for (; now < kEnd; now += kMinute) {
      for (Site& site : fleet.sites) {
        site.store->now = now + kMinute;
        site.store->write(site.data, {now + 1, now + kMinute});
        EXPECT_EQ(site.edge->status().plan_id, fleet.planning.plan.id());
      }
      chores.await_a_round();
    }
  }
  fleet.now = kEnd;
  fleet.exchange();
  for (const std::string& text : fleet.options.queries)
    EXPECT_TRUE(fleet.is_right(text, {kEpoch + kWindow, kWindow, 3}));
}

}  // namespace
}  // namespace sketchcar::testing
