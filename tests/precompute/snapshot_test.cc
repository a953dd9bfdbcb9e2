// A loaded snapshot answers as the saved store did, and a damaged one answers nothing.

#include "precompute/snapshot/snapshot.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>
#include <sstream>
#include <thread>

#include "precompute/snapshot/schema.h"
#include "promql/model/seconds.h"
#include "tests/precompute/store_rig.h"

namespace sketchcar::testing {
namespace {

using ::testing::HasSubstr;

constexpr Millis kEnd = kEpoch + 2 * kHour;
constexpr Grid kOld{kEpoch + 30 * kMinute, 5 * kMinute, 6};  // Its samples are gone by kEnd.
constexpr Grid kRecent{kEnd - 3 * kMinute, 7 * kSecond, 10};
constexpr std::string_view kOrigin = "no upstream";
constexpr const char* kExample = "tests/precompute/examples/snapshot-1";

constexpr const char* kFromPanes = "increase(requests[10m])";
constexpr const char* kFromPaneSketches = "quantile_over_time(0.9, level[10m])";
constexpr const char* kFromTable = "sum by (service) (drift)";
constexpr const char* kFromSketchTable = "quantile by (service) (0.5, abs(drift))";

const Dataset& dataset() {
  static const Dataset data = rough_dataset(3, 3 * kHour);
  return data;
}

/// The saved example was made from this and nothing random, so it must not change.
Dataset example_dataset() {
  Dataset data;
  for (const int pod : {1, 2}) {
    for (const char* name : {"requests", "level", "drift"}) {
      auto& samples = data[Labels{{kNameLabel, name}, {"service", "s"}, {"pod", std::to_string(pod)}}];
      for (int i = 0; i <= 480; ++i)
        samples.push_back({kEpoch + 15 * kSecond * i, 1 + 0.25 * (i * pod % 170)});
    }
  }
  return data;
}

Plan every_form() {
  const PanePlan panes{{5 * kMinute, 20 * kMinute}, kAllParts, 0.004};
  return {
      .metrics = {{"requests", 4 * kHour, 10 * kMinute, PanePlan{panes.lengths, kAllParts}},
                  {"level", 4 * kHour, 10 * kMinute, panes},
                  {"drift", 4 * kHour, 10 * kMinute}},
      .tables = {
          {parsed(kFromTable), 5 * kMinute, 3 * kHour},
          {parsed(kFromSketchTable), 5 * kMinute, 3 * kHour, {.family = Family::kDDSketch, .alpha = 0.004}}}};
}

/// From version 2, the example also has chunks of the greatest length, with outliers throughout.
constexpr Grid kDense{kEpoch, 5 * kSecond, 1441};

Dataset dense_example_dataset() {
  Dataset data = example_dataset();
  auto& samples = data[Labels{{kNameLabel, "dense"}}];
  for (int i = 0; i < static_cast<int>(kDense.count); ++i)
    samples.push_back({kEpoch + kDense.step * i - (i % 101 == 100 ? 900 : 0), i % 97 == 0 ? 1e9 + i : i % 7});
  return data;
}

Plan dense_example_plan() {
  Plan plan = every_form();
  plan.metrics.push_back({"dense", 4 * kHour, 4 * kHour});
  return plan;
}

::testing::AssertionResult answers(StoreRig& rig, const char* text, const Grid& grid,
                                   const Dataset& data = dataset()) {
  return keeps_its_word(rig.ask(text, grid, 0.01), truth(data, text, grid, rig.dialect)) << " for " << text;
}

void expect_every_answer(StoreRig& rig, const Dataset& data = dataset()) {
  for (const char* text : {kFromPanes, kFromPaneSketches, kFromTable, kFromSketchTable})
    EXPECT_TRUE(answers(rig, text, kOld, data));
  EXPECT_TRUE(answers(rig, "rate(requests[1m])", kRecent, data));
}

bool covers_nothing(const Store& store) {
  return !store.status().watermark &&
         std::ranges::all_of(store.metric_statuses(), [](const MetricStatus& metric) {
           return metric.samples.empty() && metric.panes.empty();
         });
}

std::string contents_of(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

class Snapshot : public ::testing::Test {
 public:
  ~Snapshot() override { unlink(path.c_str()); }

  void save(const Dataset& data = dataset(), const Plan& plan = every_form()) const {
    StoreRig rig(plan);
    rig.stream(data, {kEpoch, kEnd});
    rig.settle();
    ASSERT_FALSE(rig.ask("drift", kOld).ok());
    ASSERT_TRUE(save_snapshot(rig.store, path, kOrigin).ok());
  }
  void load(StoreRig& rig) const {
    rig.now = kEnd;
    const Result<LoadedSnapshot> loaded = load_snapshot(rig.store, path, kOrigin);
    ASSERT_TRUE(loaded.ok()) << loaded.error().message;
  }
  void expect_refused(const std::string& bytes) const {
    unlink(path.c_str());  // Overwriting makes some file systems flush.
    std::ofstream(path, std::ios::binary) << bytes;
    StoreRig rig(every_form());
    ASSERT_FALSE(load_snapshot(rig.store, path, kOrigin).ok());
    ASSERT_TRUE(covers_nothing(rig.store));
    ASSERT_FALSE(rig.ask(kFromTable, kOld).ok());
  }

  const std::string path = fmt::format("{}sketchcar-snapshot-{}", ::testing::TempDir(), getpid());
};

TEST_F(Snapshot, KeepsASketchOfSumsApartFromItsOnlyKey) {
  Plan plan = every_form();
  plan.tables = {
      {parsed("count(drift)"), kMinute, 3 * kHour, {.family = Family::kCountMin, .width = 64, .depth = 5}}};
  StoreRig saved(plan);
  saved.stream(dataset(), {kEpoch, kEnd});
  saved.settle();
  ASSERT_TRUE(save_snapshot(saved.store, path, kOrigin).ok());
  StoreRig rig(plan);
  load(rig);
  const Query query{.expr = plan.tables[0].expr, .grid = kOld, .target = {.relative = 0.01, .delta = 0.01}};
  EXPECT_TRUE(keeps_its_word(evaluate(query, *rig.store.source(rig.dialect), nullptr),
                             truth(dataset(), "count(drift)", kOld)));
}

TEST_F(Snapshot, KeepsEveryFormAndTheStreamGoesOn) {
  save();
  StoreRig rig(every_form());
  load(rig);
  expect_every_answer(rig);
  rig.stream(dataset(), {kEnd + 1, kEnd + kHour});
  for (const char* text : {kFromPanes, kFromTable})
    EXPECT_TRUE(answers(rig, text, {kEnd - kHour, 5 * kMinute, 22}));
}

TEST_F(Snapshot, TheSavedExampleLoads) {
  StoreRig rig(every_form());
  ASSERT_TRUE(load_snapshot(rig.store, kExample, kOrigin).ok());
  expect_every_answer(rig, example_dataset());
}

TEST_F(Snapshot, TheSavedExampleWithLongChunksLoads) {
  StoreRig rig(dense_example_plan());
  ASSERT_TRUE(load_snapshot(rig.store, "tests/precompute/examples/snapshot-2", kOrigin).ok());
  expect_every_answer(rig, dense_example_dataset());
  const Grid grid = kDense.within({kEpoch + 5 * kMinute, kEnd});  // Where the lookback is covered.
  const Result<Answer> values = rig.ask("dense", grid);
  const Result<Answer> times = rig.ask("timestamp(dense)", grid);
  ASSERT_TRUE(values.ok()) << values.error().message;
  ASSERT_TRUE(times.ok()) << times.error().message;
  const std::vector<Sample> saved = dense_example_dataset().at(Labels{{kNameLabel, "dense"}});
  for (std::size_t step = 0; step < grid.count; ++step) {
    const Sample sample = saved[kDense.count - grid.count + step];
    ASSERT_EQ(values->matrix.row(0).values[step], sample.value) << step;
    ASSERT_DOUBLE_EQ(times->matrix.row(0).values[step], to_seconds(sample.time)) << step;
  }
}

// For a new format version: adds an example beside the old ones.
TEST_F(Snapshot, DISABLED_WriteAnExample) {
  save(dense_example_dataset(), dense_example_plan());
  ASSERT_TRUE(
      write_atomically(fmt::format("tests/precompute/examples/snapshot-{}", schema::kSnapshot.version),
                       contents_of(path))
          .ok());
}

TEST_F(Snapshot, NoCutOrFlippedBitGoesUnnoticed) {
  const std::string whole = contents_of(kExample);
  ASSERT_GT(whole.size(), 1000);
  for (std::size_t at = 0; at < whole.size(); ++at) {
    ASSERT_NO_FATAL_FAILURE(expect_refused(whole.substr(0, at))) << "cut at " << at;
    if (at % 7 != 0) continue;
    std::string flipped = whole;
    flipped[at] = static_cast<char>(flipped[at] ^ 1 << at % 8);
    ASSERT_NO_FATAL_FAILURE(expect_refused(flipped)) << "flipped at " << at;
  }
}

TEST_F(Snapshot, ContentsAreCheckedEvenUnderAValidChecksum) {
  std::vector<std::string> records;
  const auto keep = [&](std::string_view record) {
    records.emplace_back(record);
    return Status();
  };
  ASSERT_TRUE(read_records(kExample, schema::kSnapshot, keep).ok());
  for (std::size_t i = 0; i < records.size(); ++i) {
    std::vector<std::string> changed = records;
    changed[i].pop_back();
    ASSERT_TRUE(write_records(path, schema::kSnapshot, changed).ok());
    ASSERT_NO_FATAL_FAILURE(expect_refused(contents_of(path))) << "record " << i;
  }
}

TEST_F(Snapshot, RefusesANewerVersionAndOtherLabels) {
  StoreRig rig(every_form());
  ASSERT_TRUE(write_records(path, {schema::kSnapshot.name, 99}, {}).ok());
  EXPECT_THAT(load_snapshot(rig.store, path, kOrigin).error().message, HasSubstr("version 99"));
  EXPECT_THAT(load_snapshot(rig.store, kExample, "other labels").error().message, HasSubstr("other labels"));
  EXPECT_TRUE(covers_nothing(rig.store));
}

TEST_F(Snapshot, AChangedPlanKeepsWhatStillApplies) {
  save();
  Plan plan = every_form();
  plan.metrics[1].panes->sketch_alpha = 0.002;
  plan.metrics.push_back({"added", kHour, kHour});
  plan.tables[1].sketch.alpha = 0.002;
  StoreRig rig(plan);
  load(rig);
  rig.settle();
  for (const char* text : {kFromPanes, kFromTable}) EXPECT_TRUE(answers(rig, text, kOld));
  for (const char* text : {kFromPaneSketches, kFromSketchTable, "added"})
    EXPECT_FALSE(rig.ask(text, kOld, 0.01).ok()) << text;
  EXPECT_TRUE(answers(rig, "level", kRecent));
  rig.stream(dataset(), {kEnd + 1, kEnd + 10 * kMinute});
  EXPECT_TRUE(rig.ask("added", {kEnd + 9 * kMinute, kMinute, 1}).ok());

  StoreRig older(every_form(), kVersion2);
  load(older);
  EXPECT_TRUE(answers(older, kFromPanes, kOld));
  EXPECT_FALSE(older.ask(kFromTable, kOld).ok());
}

TEST_F(Snapshot, WithAnUpstreamBackfillRepairsTheEnd) {
  save();
  StoreRig rig(every_form(), kVersion3, {.has_upstream = true});
  load(rig);
  EXPECT_TRUE(answers(rig, kFromPanes, kOld));
  const Grid end{kEnd - 30 * kSecond, kMinute, 1};
  EXPECT_FALSE(rig.ask("level", end).ok());
  rig.now = kEnd + 2 * kMinute;
  rig.settle(&dataset());
  EXPECT_TRUE(answers(rig, "level", end));
}

TEST_F(Snapshot, LostRequestsLeaveAHoleThatIsSavedToo) {
  StoreRig first(samples_only_plan());
  first.stream(dataset(), {kEpoch, kEnd});
  note_lost_requests(first.store);
  ASSERT_TRUE(save_snapshot(first.store, path, kOrigin).ok());
  StoreRig rig(samples_only_plan());
  load(rig);
  rig.stream(dataset(), {kEnd + 1, kEnd + 10 * kMinute});
  for (const Millis offset : {-30 * kSecond, 30 * kSecond})
    EXPECT_FALSE(rig.ask("sum_over_time(level[20s])", {kEnd + offset, kMinute, 1}).ok());
  for (const Millis offset : {-2 * kMinute, 3 * kMinute})
    EXPECT_TRUE(answers(rig, "sum_over_time(level[1m])", {kEnd + offset, kMinute, 1}));
}

TEST_F(Snapshot, WritesMayGoOnMeanwhile) {
  StoreRig live(every_form());
  live.stream(dataset(), {kEpoch, kEpoch + kHour});
  std::atomic<Millis> written = kEpoch + kHour;
  std::jthread writer([&] {
    for (; written < kEnd; written += 15 * kSecond)
      live.stream(dataset(), {written + 1, written + 15 * kSecond});
  });
  do {
    const Result<std::uint64_t> saved =
        save_snapshot(live.store, path, kOrigin, [&] { return Result<std::int64_t>(written); });
    StoreRig rig(every_form());
    const Result<LoadedSnapshot> loaded = load_snapshot(rig.store, path, kOrigin);
    ASSERT_TRUE(saved.ok() && loaded.ok());
    rig.stream(dataset(), {loaded->log_segment + 1, kEnd});
    EXPECT_TRUE(answers(rig, kFromPanes, {kEpoch + kHour, 5 * kMinute, 12}));
  } while (written < kEnd);
}

}  // namespace
}  // namespace sketchcar::testing
