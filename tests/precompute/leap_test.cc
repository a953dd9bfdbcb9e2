// State takes room for the times that it holds, and none for the time between them.

#include "precompute/tables/packed_rows.h"
#include "tests/precompute/store_rig.h"

namespace sketchcar::testing {
namespace {

TEST(Leap, PanesAndTablesAreNotPaddedAcrossIt) {
  StoreRig rig({.metrics = {{"level", kHour, PanePlan{{1}, kExtremesPart}, true}},
                .tables = {{parsed("sum(level)"), 1, 100}}},
               kVersion3, {.ingest = {.allowed_lateness = 0}});
  const Labels series{{kNameLabel, "level"}};
  // Padding would need terabytes, so getting through is most of the test.
  for (const Millis start : {kDay - 20, kEpoch - 20}) {
    rig.now = start + 10 * kMinute;
    const auto value = static_cast<double>(start);
    rig.write({{series, {{start, value}, {start + 10, value + 1}, {start + 20, value}}}}, kAllTime);
    rig.store.maintain();
    const Result<Answer> answer = rig.ask("max_over_time(level[10ms])", {start + 15, 1, 1});
    ASSERT_TRUE(answer.ok()) << answer.error().message;
    EXPECT_EQ(answer->matrix.row(0).values[0], value + 1);
    EXPECT_TRUE(rig.status_of("level").panes.contains({start + 6, start + 15}));
  }
}

TEST(Leap, ARowHoldsCellsFromAnyTimesInAnyOrder) {
  constexpr Millis kTimes[] = {kEpoch, 0, kEndOfTime, kEpoch + 200, kStartOfTime, kEpoch + 64, kEpoch - 64};
  PackedRows rows(1);
  for (const Millis time : kTimes)
    rows.write({}, {time, 1, 1}, [time](std::size_t, std::string& out) { out += std::to_string(time); });
  EXPECT_LT(rows.memory_bytes(), 10'000);
  for (const Millis time : kTimes) EXPECT_EQ(rows.cell(0, time), std::to_string(time));
  EXPECT_EQ(rows.cell(0, kEpoch + 128), "");
  rows.drop_before(kEpoch);
  for (const Millis time : kTimes) EXPECT_EQ(rows.cell(0, time), time < kEpoch ? "" : std::to_string(time));
}

}  // namespace
}  // namespace sketchcar::testing
