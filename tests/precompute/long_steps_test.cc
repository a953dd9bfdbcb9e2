// Reads whose steps pass over most samples, from blocks, against the raw samples.

#include "tests/precompute/store_rig.h"

namespace sketchcar::testing {
namespace {

constexpr Millis kLength = 30 * kHour;

class LongSteps : public ::testing::Test {
 protected:
  static void fill(StoreRig& rig, const Dataset& data) {
    rig.now = kEpoch + kLength;
    rig.settle(&data);
  }

  const Dataset data_ = rough_dataset(4, kLength);
};

TEST_F(LongSteps, GiveWhatAllTheSamplesWould) {
  StoreRig rig(samples_only_plan(), kVersion3, {.retention = kLength, .has_upstream = true});
  fill(rig, data_);
  for (const Millis step : {5 * kMinute, 10 * kMinute + 7, kHour}) {
    const Grid grid = Grid::multiples(step, {kEpoch + kHour, kEpoch + kLength - kHour});
    for (const char* text : {"rate(requests[615s])", "increase(requests[1m])", "irate(requests[5m])",
                             "delta(drift[10m])", "level", "resets(requests[615s])", "timestamp(level)",
                             "count_over_time(level[7m])", "max_over_time(drift[7m])"}) {
      EXPECT_TRUE(keeps_its_word(rig.ask(text, grid), truth(data_, text, grid))) << text << " at " << step;
    }
  }
}

TEST_F(LongSteps, BlocksArePreloadedUpToHalfTheMemoryLimit) {
  StoreRig roomy(samples_only_plan(), kVersion3, {.retention = kLength, .has_upstream = true});
  fill(roomy, data_);
  const std::size_t all = roomy.store.preload();
  EXPECT_GT(all, roomy.store.disk_bytes() / 2);

  StoreRig tight(samples_only_plan(), kVersion3,
                 {.retention = kLength, .memory_limit_bytes = all, .has_upstream = true});
  fill(tight, data_);
  EXPECT_GT(tight.store.preload(), 0);
  EXPECT_LE(tight.store.preload(), all / 2);
}

}  // namespace
}  // namespace sketchcar::testing
