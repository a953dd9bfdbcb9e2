// What is fetched first, and what gives way first under a limit.

#include <gmock/gmock.h>

#include <random>

#include "tests/precompute/scratch_folder.h"
#include "tests/precompute/store_rig.h"

namespace sketchcar::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr Millis kScrape = 15 * kSecond;

/// Its values do not compress.
void add_metric(Dataset& data, std::string_view name, int pods, TimeRange range) {
  std::mt19937_64 dice(data.size());
  for (int pod = 0; pod < pods; ++pod) {
    std::vector<Sample>& samples = data[Labels{{kNameLabel, name}, {"pod", std::to_string(pod)}}];
    for (Millis at = range.first; at <= range.last; at += kScrape)
      samples.push_back({at, 1 + static_cast<double>(dice() >> 11) * 0x1p-53});
  }
}

::testing::AssertionResult has_minute(StoreRig& rig, const Dataset& data, std::string_view name, Millis end) {
  const std::string text = fmt::format("sum(sum_over_time({}[1m]))", name);
  return keeps_its_word(rig.ask(text, {end, 1, 1}), truth(data, text, {end, 1, 1})) << " for " << name;
}

TEST(RepairOrder, IsNamesThenWhatIsAskedThenWhatIsPlannedAndNewestFirst) {
  constexpr TimeRange kHistory{kEpoch - 6 * kHour, kEpoch};
  Dataset data;
  for (const char* name : {"asked", "planned", "idle", "spare"}) add_metric(data, name, 2, kHistory);
  StoreRig rig({.metrics = {{"planned", 6 * kHour}}}, kVersion3, {.has_upstream = true});
  rig.store.note_oldest_upstream(kHistory.first);
  rig.store.maintain();
  const std::optional<Repair> first = rig.repair(data);
  ASSERT_TRUE(first);
  EXPECT_THAT(first->metrics, ElementsAre());
  rig.store.note_asked(whole_metric("asked"), kHistory, 0);

  std::vector<std::string> order;
  std::map<std::string, Millis> reached;
  for (rig.store.maintain(); const auto repair = rig.repair(data, {kHour, 1}); rig.store.maintain()) {
    ASSERT_EQ(repair->metrics.size(), 1);
    if (repair->range.last < kHistory.first) continue;  // It costs nothing.
    const std::string& name = repair->metrics[0];
    const bool is_spare = name == "idle" || name == "spare";
    EXPECT_EQ(repair->is_awaited, !is_spare) << name;
    const std::string kind = is_spare ? "others" : name;
    if (order.empty() || order.back() != kind) order.push_back(kind);
    EXPECT_LE(repair->range.last, reached.try_emplace(kind, kEndOfTime).first->second) << name;
    reached[kind] = repair->range.last;
  }
  EXPECT_THAT(order, ElementsAre("asked", "planned", "others"));
  for (const char* name : {"asked", "planned", "idle", "spare"})
    EXPECT_TRUE(has_minute(rig, data, name, kHistory.first + kMinute));
}

TEST(RepairOrder, AnOldStretchThatIsAskedForComesBeforeTheDaysAfterIt) {
  Dataset data;
  add_metric(data, "m", 1, {kEpoch - 3 * kDay, kEpoch});
  StoreRig rig({}, kVersion3, {.has_upstream = true});
  rig.store.maintain();
  ASSERT_TRUE(rig.repair(data));
  const TimeRange asked{kEpoch - 49 * kHour, kEpoch - 48 * kHour};
  rig.store.note_asked(whole_metric("m"), asked, 0);
  rig.store.maintain();
  const std::optional<Repair> repair = rig.repair(data);
  ASSERT_TRUE(repair);
  EXPECT_EQ(repair->range.last, asked.last);
}

/// Each of two metrics has about 240 KB of history, and goes on.
class DiskLimit : public ::testing::Test {
 protected:
  static constexpr Millis kOldest = kEpoch - 24 * kHour;
  static constexpr std::size_t kRoom = 480 << 10;

  DiskLimit() {
    for (const char* name : {"asked", "idle"}) add_metric(data, name, 6, {kOldest, kEpoch + kHour});
    rig.store.note_oldest_upstream(kOldest);
    rig.stream(data, {kEpoch - 5 * kMinute, kEpoch});
  }

  void ask_and_settle() {
    rig.store.note_asked(whole_metric("asked"), {kOldest, rig.now}, 0);
    rig.settle(&data);
    rig.now += kSecond;  // Only a later pass weighs what the merges have left.
    rig.settle(&data);
  }

  void expect_no_history_fetched_for_an_hour() {
    for (Millis at = kEpoch + 1; at < kEpoch + kHour; at += kMinute) {
      rig.store.note_asked(whole_metric("asked"), {kOldest, at}, 0);
      rig.stream(data, {at, at + kMinute - 1});
      rig.store.compact();
      const std::optional<Repair> repair = rig.repair(data);
      ASSERT_FALSE(repair) << "from " << repair->range.first - kEpoch;
      ASSERT_LE(rig.store.disk_bytes(), kRoom);
    }
  }

  Dataset data;
  StoreRig rig{{}, kVersion3, {.has_upstream = true}};
};

TEST_F(DiskLimit, EvictsTheOldestOfWhatIsNotAskedForAndDoesNotFetchItAgain) {
  rig.store.set_disk_room(2 * kRoom, true);
  ask_and_settle();
  ASSERT_TRUE(has_minute(rig, data, "idle", kOldest + kMinute));
  rig.store.set_disk_room(kRoom, true);
  ask_and_settle();
  EXPECT_TRUE(has_minute(rig, data, "asked", kOldest + kMinute));
  EXPECT_TRUE(has_minute(rig, data, "idle", kEpoch - kHour));
  const Result<Answer> evicted = rig.ask("idle", {kOldest + 10 * kMinute, 1, 1});
  ASSERT_FALSE(evicted.ok());
  EXPECT_THAT(evicted.error().message, HasSubstr("storage.disk_limit"));
  expect_no_history_fetched_for_an_hour();
}

TEST_F(DiskLimit, StopsBackfillOfWhatIsNotAskedFor) {
  rig.store.set_disk_room(kRoom, true);
  ask_and_settle();
  EXPECT_TRUE(has_minute(rig, data, "asked", kOldest + kMinute));
  EXPECT_TRUE(has_minute(rig, data, "idle", kEpoch - kHour));
  EXPECT_FALSE(has_minute(rig, data, "idle", kOldest + kMinute));
  expect_no_history_fetched_for_an_hour();
}

TEST_F(DiskLimit, MakesRoomForWhatIsAskedForLater) {
  rig.store.set_disk_room(kRoom, true);
  ask_and_settle();
  rig.stream(data, {kEpoch + 1, kEpoch + 10 * kMinute});
  rig.store.note_asked(whole_metric("idle"), {kOldest, rig.now}, 0);
  rig.settle(&data);
  EXPECT_TRUE(has_minute(rig, data, "idle", kOldest + kMinute));
  EXPECT_FALSE(has_minute(rig, data, "asked", kOldest + kMinute));
  EXPECT_LE(rig.store.disk_bytes(), kRoom);
}

// The first samples stay for a table's earliest points, so retention leaves a gap after them.
TEST(Compaction, ComesToRestAroundAGapThatRetentionLeft) {
  Dataset data;
  for (int pod = 0; pod < 400; ++pod) {
    std::vector<Sample>& samples = data[{{"__name__", "requests"}, {"pod", std::to_string(pod)}}];
    for (Millis time = kEpoch; time < kEpoch + kHour; time += 15 * kSecond)
      samples.push_back({time, static_cast<double>(time % 7919)});
  }
  Plan plan = samples_only_plan();
  plan.tables = {{parsed("sum(rate(requests[5m]))"), kMinute, 8 * kHour}};
  const ScratchFolder folder;
  StoreRig rig(plan, kVersion3, {.sample_retention = 10 * kMinute, .folder = folder.path()});
  rig.stream(data, {kEpoch, kEpoch + kHour});
  ASSERT_TRUE(rig.checkpoint("").ok());
  for (int round = 0; round < 10; ++round) {
    rig.now += 2 * kSecond;
    rig.store.maintain();
    ASSERT_TRUE(!rig.store.compact() || round < 5) << "it is still rewriting in round " << round;
  }
  EXPECT_EQ(rig.status_of("requests").samples.ranges().size(), 2);
}

TEST(DiskShare, RefusesWritesWhereNothingMayBeEvicted) {
  Dataset data;
  add_metric(data, "m", 6, {kEpoch, kEpoch + 2 * kHour});
  StoreRig rig({});
  rig.store.set_disk_room(10'000, false);
  EXPECT_TRUE(rig.store.make_room().ok());
  rig.stream(data, {kEpoch, kEpoch + 2 * kHour});
  const Status room = rig.store.make_room();
  ASSERT_FALSE(room.ok());
  EXPECT_THAT(room.error().message, HasSubstr("storage.disk_limit"));
  EXPECT_TRUE(has_minute(rig, data, "m", kEpoch + kMinute));
}

TEST(Pause, StopsTheWidestMetricOnlyAndEndsOnceItHasShrunk) {
  const std::pair<const char*, StoreOptions> limits[] = {
      {"limits.max_series", {.max_series = 100, .has_upstream = true}},
      {"storage.memory_limit", {.memory_limit_bytes = 256 << 10, .has_upstream = true}}};
  for (const auto& [limit, options] : limits) {
    SCOPED_TRACE(limit);
    constexpr Millis kBurst = kEpoch + 10 * kMinute;
    constexpr Millis kEnd = kEpoch + 30 * kMinute;
    Dataset data;
    for (const char* name : {"narrow", "wide"}) add_metric(data, name, 5, {kEpoch, kEnd});
    for (int pod = 0; pod < 2000; ++pod)
      data[{{kNameLabel, "wide"}, {"burst", std::to_string(pod)}}] = {{kBurst, 1}, {kBurst + kScrape, 2}};
    StoreRig rig({}, kVersion3, options);
    rig.stream(data, {kEpoch, kBurst + 2 * kMinute});
    EXPECT_THAT(rig.status_of("wide").excluded_for, HasSubstr(limit));
    EXPECT_FALSE(has_minute(rig, data, "wide", kBurst + kMinute));
    EXPECT_TRUE(has_minute(rig, data, "wide", kBurst - 3 * kMinute)) << "its past stays";
    EXPECT_TRUE(has_minute(rig, data, "narrow", kBurst + kMinute));

    rig.stream(data, {kBurst + 2 * kMinute + 1, kEnd});
    EXPECT_EQ(rig.status_of("wide").excluded_for, "");
    EXPECT_TRUE(has_minute(rig, data, "wide", kEnd));
    EXPECT_FALSE(rig.ask("wide", {kBurst + kMinute, 1, 1}).ok()) << "until it is repaired";
    rig.settle(&data);
    EXPECT_TRUE(has_minute(rig, data, "wide", kBurst + 30 * kSecond));
    EXPECT_EQ(rig.status_of("wide").excluded_for, "") << "the repair must not pause it again";
  }
}

TEST(Pause, SparesWhatIsAskedFor) {
  Dataset data;
  add_metric(data, "asked", 80, {kEpoch, kEpoch + 3 * kMinute});
  add_metric(data, "idle", 40, {kEpoch, kEpoch + 3 * kMinute});
  StoreRig rig({}, kVersion3, {.max_series = 100, .has_upstream = true});
  rig.write(data, {kEpoch, kEpoch});
  rig.store.note_asked(whole_metric("asked"), {kEpoch, kEpoch}, 0);
  rig.stream(data, {kEpoch + 1, kEpoch + 3 * kMinute});
  EXPECT_TRUE(has_minute(rig, data, "asked", kEpoch + 3 * kMinute));
  EXPECT_THAT(rig.status_of("idle").excluded_for, HasSubstr("its 40 series"));
}

}  // namespace
}  // namespace sketchcar::testing
