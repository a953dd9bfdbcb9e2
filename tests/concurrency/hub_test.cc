// A hub that takes frames while it is queried, planned, checkpointed and tidied.

#include "tests/concurrency/chores.h"
#include "tests/hub/world.h"

namespace sketchcar::testing {
namespace {

constexpr Millis kEnd = kEpoch + 32 * kMinute;
constexpr Grid kFirstWindow{kEpoch + kWindow, kWindow, 1};

Dataset ramp() {
  return made_of(4, kEnd - kEpoch, [](int series, int scrape) { return 1 + series + scrape; });
}

TEST(BusyHub, AnswersStayRightWhileEdgesSend) {
  WorldOptions options{
      .queries = {"sum(sum_over_time(level[10m]))", "max_over_time(level[10m])", "sum(level)"},
      .hub = {.silence_limit = kHour}};
  options.query.window = kWindow;
  World world({ramp(), ramp()}, options);
  world.settings.storage.max_log_bytes = 1;
  world.run_until(kEpoch + 14 * kMinute, kMinute);
  World::HubParts& hub = *world.hub;
  std::vector<std::function<void()>> jobs = {[&] { hub.archive.maintain(); },
                                             [&] { hub.planning.configure(world.settings); },
                                             [&] { hub.fleet.list(world.options.hub.edges); }};
  for (const char* text : {"sum(sum_over_time(level[10m]))", "max_over_time(level[10m])", "avg(level)"}) {
    jobs.emplace_back([&world, text, expected = world.truth(text, kFirstWindow)] {
      EXPECT_TRUE(keeps_its_word(world.ask(text, kFirstWindow), expected)) << text;
    });
  }
  {
    const Chores chores(jobs);
    world.run_until(kEnd, kMinute, [&] { chores.await_a_round(); });
  }
  for (const std::string& text : options.queries)
    EXPECT_TRUE(world.is_right(text, {kEpoch + kWindow, kWindow, 3}));
}

}  // namespace

}  // namespace sketchcar::testing
