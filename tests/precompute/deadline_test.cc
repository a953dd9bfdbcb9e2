// A read that is past its time stops, and does not merely fail once its work is done.

#include "promql/model/allowance.h"
#include "tests/precompute/store_rig.h"

namespace sketchcar::testing {
namespace {

TEST(Deadline, AnOverdueReadLeavesMostSeriesUnread) {
  constexpr std::size_t kPods = 2000;
  Dataset data;
  for (std::size_t pod = 0; pod < kPods; ++pod)
    data[Labels{{kNameLabel, "level"}, {"pod", std::to_string(pod)}}] = {{kEpoch, 1}, {kEpoch + kMinute, 2}};
  StoreRig rig(samples_only_plan());
  rig.stream(data, {kEpoch, kEpoch + kMinute});

  const ExprPtr expr = parsed("level");
  const Windows windows{.ends = {kEpoch + kSecond, kSecond, 60}, .length = kSecond};
  for (const bool is_overdue : {false, true}) {
    Allowance allowance(kPods * windows.ends.count, [is_overdue] { return is_overdue; }, nullptr);
    const SeriesRead request{expr->as<VectorSelector>()->selector, *find_window_function("max_over_time"),
                             windows, &allowance};
    Matrix rows(windows.ends.count);
    const Result<Doubt> read = rig.store.source(rig.dialect)->read(request, Precision::kExact, rows);
    if (is_overdue) {
      ASSERT_FALSE(read.ok());
      EXPECT_EQ(read.error().code, ErrorCode::kTimeout);
      EXPECT_LT(rows.rows(), kPods / 10);
    } else {
      ASSERT_TRUE(read.ok()) << read.error().message;
      EXPECT_EQ(rows.rows(), kPods);
    }
  }
}

}  // namespace
}  // namespace sketchcar::testing
