#include "sidecar/process/maintenance_pacer.h"

#include <gtest/gtest.h>

namespace sketchcar {
namespace {

constexpr std::size_t kLimit = 1000;

/// How many passes run in 100 ticks, if the stream moves on by `advance` in each.
int passes(MaintenancePacer& pacer, StoreStatus& status, Millis advance) {
  int count = 0;
  for (int tick = 0; tick < 100; ++tick) {
    status.stream_time = status.stream_time.value_or(0) + advance;
    count += pacer.should_skip(status) ? 0 : 1;
  }
  return count;
}

TEST(MaintenancePacer, ABacklogGetsOnePassASecondAndOneAsSoonAsItEnds) {
  MaintenancePacer pacer(kLimit);
  StoreStatus status;
  EXPECT_FALSE(pacer.should_skip(status));
  EXPECT_EQ(passes(pacer, status, MaintenancePacer::kTick), 100);
  EXPECT_EQ(passes(pacer, status, kMinute), 10);
  status.stream_time = status.stream_time.value_or(0) + kMinute;
  EXPECT_TRUE(pacer.should_skip(status));
  EXPECT_FALSE(pacer.should_skip(status));
}

TEST(MaintenancePacer, NothingIsPutOffOnceHalfOfTheMemoryIsTaken) {
  MaintenancePacer pacer(kLimit);
  StoreStatus status{.sample_bytes = kLimit / 4, .table_bytes = kLimit / 4};
  EXPECT_EQ(passes(pacer, status, kMinute), 100);
}

}  // namespace
}  // namespace sketchcar
