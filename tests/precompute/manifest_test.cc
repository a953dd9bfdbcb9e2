// A store that loads a manifest answers as the one that saved it did.

#include <gmock/gmock.h>

#include <thread>

#include "precompute/files/record_file.h"
#include "tests/precompute/saved_forms.h"
#include "tests/precompute/scratch_folder.h"

namespace sketchcar::testing {
namespace {

using namespace saved_forms;
using ::testing::HasSubstr;

/// With panes and tables, and then with long chunks.
constexpr const char* kFormsExample = "tests/precompute/examples/forms-1";
constexpr const char* kDenseExample = "tests/precompute/examples/dense-1";

const Dataset& dataset() {
  static const Dataset data = rough_dataset(3, 3 * kHour);
  return data;
}

class SavedStore : public ::testing::Test {
 protected:
  StoreOptions options(bool has_upstream = false) const {
    return {.sample_retention = kSampleRetention, .has_upstream = has_upstream, .folder = folder.path()};
  }
  void save(const Dataset& data = dataset(), const Plan& plan = every_form()) const {
    StoreRig rig(plan, kVersion3, options());
    rig.stream(data, {kEpoch, kEnd});
    rig.settle();
    ASSERT_FALSE(rig.ask("drift", kOld).ok());
    ASSERT_TRUE(rig.checkpoint(kOrigin).ok());
  }
  static void load(StoreRig& rig) {
    rig.now = kEnd;
    const Result<Manifest::Loaded> loaded = rig.manifest.load(kOrigin);
    ASSERT_TRUE(loaded.ok()) << loaded.error().message;
  }

  const ScratchFolder folder;
};

TEST_F(SavedStore, KeepsASketchOfSumsApartFromItsOnlyKey) {
  Plan plan = every_form();
  plan.tables = {
      {parsed("count(drift)"), kMinute, 3 * kHour, {.family = Family::kCountMin, .width = 64, .depth = 5}}};
  save(dataset(), plan);
  StoreRig rig(plan, kVersion3, options());
  load(rig);
  const Query query{.expr = plan.tables[0].expr, .grid = kOld, .target = {.relative = 0.01, .delta = 0.01}};
  EXPECT_TRUE(keeps_its_word(evaluate(query, *rig.store.source(rig.dialect), nullptr),
                             truth(dataset(), "count(drift)", kOld)));
}

TEST_F(SavedStore, KeepsEveryFormAndTheStreamGoesOn) {
  save();
  StoreRig rig(every_form(), kVersion3, options());
  load(rig);
  expect_every_answer(rig, dataset());
  rig.stream(dataset(), {kEnd + 1, kEnd + kHour});
  for (const char* text : {kFromPanes, kFromTable})
    EXPECT_TRUE(answers(rig, text, {kEnd - kHour, 5 * kMinute, 22}, dataset()));
}

TEST_F(SavedStore, StillWaitsForWhatANewQueueNeverSends) {
  const Selector selector = whole_metric("drift");
  const Millis started_at = kEnd - kMinute;
  {
    StoreRig rig({}, kVersion3, {.has_upstream = true, .folder = folder.path()});
    rig.stream(dataset(), {kEpoch, kEnd});
    rig.settle(&dataset());
    rig.store.note_queue_start(started_at);
    ASSERT_TRUE(rig.checkpoint(kOrigin).ok());
  }
  StoreRig rig({}, kVersion3, {.has_upstream = true, .folder = folder.path()});
  load(rig);
  rig.store.maintain();
  const auto complete = rig.store.complete_until(selector);
  ASSERT_EQ(complete.size(), 1);
  EXPECT_EQ(complete.begin()->second, started_at - 5 * kMinute);
}

TEST_F(SavedStore, TheSavedExampleOfEveryFormLoads) {
  folder.copy_from(kFormsExample);
  StoreRig rig(every_form(), kVersion3, options());
  load(rig);
  expect_every_answer(rig, example_dataset());
}

TEST_F(SavedStore, TheSavedExampleWithLongChunksLoads) {
  folder.copy_from(kDenseExample);
  StoreRig rig({}, kVersion3, {.folder = folder.path()});
  load(rig);
  expect_dense_samples(rig);
}

// For a new format version, once the examples have new names.
TEST_F(SavedStore, DISABLED_WriteExamples) {
  for (const char* example : {kFormsExample, kDenseExample}) {
    ASSERT_FALSE(std::filesystem::exists(example));
    const bool is_dense = example == kDenseExample;
    StoreRig rig(is_dense ? Plan() : every_form(), kVersion3,
                 {.sample_retention = is_dense ? kDay : kSampleRetention, .folder = example});
    rig.now = kEnd;
    rig.write(is_dense ? dense_dataset() : example_dataset(), kAllTime);
    rig.settle();
    ASSERT_TRUE(rig.checkpoint(kOrigin).ok());
  }
}

TEST_F(SavedStore, RefusesANewerVersionAndOtherLabels) {
  folder.copy_from(kFormsExample);
  StoreRig rig(every_form(), kVersion3, options());
  EXPECT_THAT(rig.manifest.load("other labels").error().message, HasSubstr("other labels"));
  ASSERT_TRUE(write_records(folder.path_of("manifest"), {"Sketchcar manifest", 99}, {}).ok());
  EXPECT_THAT(rig.manifest.load(kOrigin).error().message, HasSubstr("version 99"));
  EXPECT_TRUE(covers_nothing(rig.store));
}

TEST_F(SavedStore, AChangedPlanKeepsWhatStillApplies) {
  save();
  {
    StoreRig older(every_form(), kVersion2, options());
    load(older);
    EXPECT_TRUE(answers(older, kFromPanes, kOld, dataset()));
    EXPECT_FALSE(older.ask(kFromTable, kOld).ok());
  }
  Plan plan = every_form();
  plan.metrics[1].panes->sketch_alpha = 0.002;
  plan.tables[1].sketch.alpha = 0.002;
  StoreRig rig(plan, kVersion3, options());
  load(rig);
  rig.settle();
  for (const char* text : {kFromPanes, kFromTable}) EXPECT_TRUE(answers(rig, text, kOld, dataset()));
  for (const char* text : {kFromPaneSketches, kFromSketchTable})
    EXPECT_FALSE(rig.ask(text, kOld, 0.01).ok()) << text;
  EXPECT_TRUE(answers(rig, "level", kRecent, dataset()));
}

TEST_F(SavedStore, WithAnUpstreamBackfillRepairsTheEnd) {
  save();
  StoreRig rig(every_form(), kVersion3, options(true));
  load(rig);
  EXPECT_TRUE(answers(rig, kFromPanes, kOld, dataset()));
  const Grid end{kEnd - 30 * kSecond, kMinute, 1};
  EXPECT_FALSE(rig.ask("level", end).ok());
  rig.now = kEnd + 2 * kMinute;
  rig.settle(&dataset());
  EXPECT_TRUE(answers(rig, "level", end, dataset()));
}

TEST_F(SavedStore, LostRequestsLeaveAHoleThatIsSavedToo) {
  {
    StoreRig first({}, kVersion3, options());
    first.stream(dataset(), {kEpoch, kEnd});
    first.store.note_lost_requests();
    ASSERT_TRUE(first.checkpoint(kOrigin).ok());
  }
  StoreRig rig({}, kVersion3, {.folder = folder.path()});
  load(rig);
  rig.stream(dataset(), {kEnd + 1, kEnd + 10 * kMinute});
  for (const Millis offset : {-30 * kSecond, 30 * kSecond})
    EXPECT_FALSE(rig.ask("sum_over_time(level[20s])", {kEnd + offset, kMinute, 1}).ok());
  for (const Millis offset : {-2 * kMinute, 3 * kMinute})
    EXPECT_TRUE(answers(rig, "sum_over_time(level[1m])", {kEnd + offset, kMinute, 1}, dataset()));
}

TEST_F(SavedStore, WritesMayGoOnMeanwhile) {
  StoreRig live(every_form(), kVersion3, options());
  live.stream(dataset(), {kEpoch, kEpoch + kHour});
  std::atomic<Millis> written = kEpoch + kHour;
  std::jthread writer([&] {
    for (; written < kEnd; written += 15 * kSecond)
      live.stream(dataset(), {written + 1, written + 15 * kSecond});
  });
  do {
    ASSERT_TRUE(live.manifest.checkpoint(kOrigin, [&] { return Result<std::int64_t>(written); }).ok());
    const ScratchFolder copy;
    copy.copy_from(folder.path());
    StoreRig rig(every_form(), kVersion3, {.sample_retention = kSampleRetention, .folder = copy.path()});
    const Result<Manifest::Loaded> loaded = rig.manifest.load(kOrigin);
    ASSERT_TRUE(loaded.ok());
    rig.stream(dataset(), {loaded->log_segment + 1, kEnd});
    EXPECT_TRUE(answers(rig, kFromPanes, {kEpoch + kHour, 5 * kMinute, 12}, dataset()));
  } while (written < kEnd);
}

}  // namespace
}  // namespace sketchcar::testing
