// The bound that a hub states, against the true state at every check.

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "tests/optimizer/hub_rig.h"

namespace sketchcar::testing {
namespace {

constexpr Millis kWindow = 10 * kMinute;
constexpr Millis kCheck = 5 * kSecond;
constexpr Millis kLength = 24 * kMinute;

/// Like latencies, and eight times as high from the 13th minute.
Dataset bursting(std::uint64_t seed) {
  std::mt19937_64 dice(seed);
  std::lognormal_distribution<double> latency(0, 0.5);
  return made_of(4, kLength, [&](int, int scrape) { return latency(dice) * (scrape > 156 ? 8 : 1); });
}

TEST(Gate, ThreeEdgesGiveOneAnswer) {
  Fleet fleet(
      {bursting(1), bursting(2), bursting(3)},
      {.queries = {"sum by (service) (sum_over_time(level[10m]))", "quantile_over_time(0.9, level[10m])",
                   "max by (service) (max_over_time(level[10m]))", "quantile by (service) (0.9, level)",
                   "sum by (service) (rate(level[1m]))"}});
  fleet.run_until(kEpoch + kLength, kCheck, [&] {
    ASSERT_TRUE(
        fleet.is_right(fleet.since(kEpoch, "sum by (service) (sum_over_time(level[{}]))"), fleet.present()));
    ASSERT_TRUE(
        fleet.is_right(fleet.since(kEpoch, "max by (service) (max_over_time(level[{}]))"), fleet.present()));
    ASSERT_TRUE(fleet.ask(fleet.since(kEpoch, "quantile_over_time(0.9, level[{}])"), fleet.present()).ok());
  });
  for (const std::string& query : fleet.options.queries) {
    EXPECT_TRUE(fleet.is_right(query, {kEpoch + kWindow, kMinute, 15}));
  }
  for (const Site& site : fleet.sites) EXPECT_TRUE(site.edge->status().is_settled);
}

}  // namespace
}  // namespace sketchcar::testing
