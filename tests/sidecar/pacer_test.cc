#include "sidecar/backfill/pacer.h"

#include <gtest/gtest.h>

namespace sketchcar {
namespace {

constexpr Pacer::Brought kUsual{.series = 1000, .samples = 5'000'000};

Repair repair_of(Millis length, bool is_awaited = true) { return {{"m"}, {1, length}, is_awaited}; }

TEST(Pacer, KeepsToItsLoadAndIsGentlerWithWhatNobodyAwaits) {
  EXPECT_EQ(Pacer({.max_load = 0.25}).after_success(repair_of(kHour), kUsual, 100), 300);
  EXPECT_EQ(Pacer({}).after_success(repair_of(kHour), kUsual, 100), 0);
  EXPECT_EQ(Pacer({}).after_success(repair_of(kHour, false), kUsual, 100), 100);
}

TEST(Pacer, BacksOffWhilePrometheusIsSlowerThanItHasBeen) {
  Pacer pacer({});
  const auto pause_after = [&](Millis elapsed, Pacer::Brought brought = kUsual) {
    return pacer.after_success(repair_of(kHour), brought, elapsed);
  };
  EXPECT_EQ(pause_after(200), 0);
  EXPECT_EQ(pause_after(400), 0) << "that is within the usual spread";
  EXPECT_GT(pause_after(2000), 2000);
  EXPECT_GT(pause_after(8000), 8 * 8000);
  EXPECT_EQ(pause_after(200), 0);
  EXPECT_EQ(pause_after(2000, {10 * kUsual.series, 10 * kUsual.samples}), 0) << "it had more to do";
  for (int request = 0; request < 50; ++request) pause_after(2000);
  EXPECT_EQ(pause_after(2000), 0) << "a speed that lasts becomes the usual one";
}

TEST(Pacer, AsksForLessAndLaterAfterEachFailureAndThenRecovers) {
  Pacer pacer({});
  EXPECT_EQ(pacer.after_failure(repair_of(kHour), 0), Pacer::kFirstBackOff);
  EXPECT_EQ(pacer.limits().length, 30 * kMinute);
  EXPECT_EQ(pacer.after_failure(repair_of(30 * kMinute), 0), 2 * Pacer::kFirstBackOff);
  for (int failure = 0; failure < 20; ++failure) pacer.after_failure(repair_of(pacer.limits().length), 0);
  EXPECT_EQ(pacer.after_failure(repair_of(Pacer::kMinLength), 0), Pacer::kMaxBackOff);
  EXPECT_EQ(pacer.limits().length, Pacer::kMinLength);
  EXPECT_EQ(pacer.limits().metrics, 1);

  for (int success = 0; success < 14; ++success)
    pacer.after_success(repair_of(pacer.limits().length), kUsual, 0);
  EXPECT_GT(pacer.limits().length, kDay);
  EXPECT_EQ(pacer.limits().metrics, RepairLimits().metrics);
  EXPECT_EQ(pacer.after_failure(repair_of(kHour), 0), Pacer::kFirstBackOff);
}

TEST(Pacer, AsksForLessWhereRepliesAreHeldWhole) {
  Pacer pacer({.samples_per_request = 1600});
  EXPECT_EQ(pacer.limits().samples, 1600);
  pacer.expect_plain_samples();
  EXPECT_EQ(pacer.limits().samples, 100);
}

TEST(Pacer, WidensRequestsOnlyIfTheyStreamAndHaveNoSetSize) {
  EXPECT_FALSE(Pacer({.samples_per_request = 1600}).limits().may_widen);
  Pacer pacer({});
  EXPECT_TRUE(pacer.limits().may_widen);
  pacer.expect_plain_samples();
  EXPECT_FALSE(pacer.limits().may_widen);
}

}  // namespace
}  // namespace sketchcar
