// A snapshot of a released format answers as the store that saved it did, and a damaged one answers nothing.

#include <gmock/gmock.h>

#include "precompute/files/record_file.h"
#include "tests/precompute/saved_forms.h"
#include "tests/precompute/scratch_folder.h"

namespace sketchcar::testing {
namespace {

using namespace saved_forms;
using ::testing::HasSubstr;

constexpr FileKind kSnapshot{"Sketchcar snapshot", 2};
constexpr const char* kFirstExample = "tests/precompute/examples/snapshot-1";
constexpr const char* kSecondExample = "tests/precompute/examples/snapshot-2";

class ReleasedSnapshot : public ::testing::Test {
 protected:
  void expect_refused(const std::string& bytes) const {
    replace_file(path, bytes);
    StoreRig rig(every_form(), kVersion3, {.folder = folder.path_of("blocks")});
    ASSERT_FALSE(rig.manifest.load_snapshot(path, kOrigin).ok());
    ASSERT_TRUE(covers_nothing(rig.store));
    ASSERT_FALSE(rig.ask(kFromTable, kOld).ok());
  }

  const ScratchFolder folder;
  const std::string path = folder.path_of("snapshot");
};

TEST_F(ReleasedSnapshot, LoadsAndAnswersTheSameAfterACheckpoint) {
  for (const char* example : {kFirstExample, kSecondExample}) {
    const ScratchFolder blocks;
    for (const bool is_migrated : {false, true}) {
      SCOPED_TRACE(fmt::format("{}, migrated: {}", example, is_migrated));
      StoreRig rig(every_form(), kVersion3, {.folder = blocks.path()});
      rig.now = kEnd;
      const auto loaded =
          is_migrated ? rig.manifest.load(kOrigin) : rig.manifest.load_snapshot(example, kOrigin);
      ASSERT_TRUE(loaded.ok()) << loaded.error().message;
      EXPECT_EQ(loaded->tables, 2);
      rig.settle();
      expect_every_answer(rig, example_dataset());
      EXPECT_FALSE(rig.ask("drift", kOld).ok()) << "only panes and tables have that stretch";
      if (example == kSecondExample) expect_dense_samples(rig);
      ASSERT_TRUE(rig.checkpoint(kOrigin).ok());
    }
  }
}

TEST_F(ReleasedSnapshot, NoCutOrFlippedBitGoesUnnoticed) {
  const std::string whole = contents_of(kFirstExample);
  ASSERT_GT(whole.size(), 1000);
  for (std::size_t at = 0; at < whole.size(); at += at < 200 || at + 200 > whole.size() ? 1 : 7) {
    ASSERT_NO_FATAL_FAILURE(expect_refused(whole.substr(0, at))) << "cut at " << at;
    std::string flipped = whole;
    flipped[at] = static_cast<char>(flipped[at] ^ 1 << at % 8);
    ASSERT_NO_FATAL_FAILURE(expect_refused(flipped)) << "flipped at " << at;
  }
}

TEST_F(ReleasedSnapshot, ContentsAreCheckedEvenUnderAValidChecksum) {
  std::vector<std::string> records;
  const auto keep = [&](std::string_view record) {
    records.emplace_back(record);
    return Status();
  };
  ASSERT_TRUE(read_records(kFirstExample, kSnapshot, keep).ok());
  for (std::size_t i = 0; i < records.size(); ++i) {
    std::vector<std::string> changed = records;
    changed[i].pop_back();
    ASSERT_TRUE(write_records(path, kSnapshot, changed).ok());
    ASSERT_NO_FATAL_FAILURE(expect_refused(contents_of(path))) << "record " << i;
  }
}

TEST_F(ReleasedSnapshot, RefusesANewerVersionAndOtherLabels) {
  StoreRig rig(every_form(), kVersion3, {.folder = folder.path_of("blocks")});
  ASSERT_TRUE(write_records(path, {kSnapshot.name, 99}, {}).ok());
  EXPECT_THAT(rig.manifest.load_snapshot(path, kOrigin).error().message, HasSubstr("version 99"));
  EXPECT_THAT(rig.manifest.load_snapshot(kFirstExample, "other labels").error().message,
              HasSubstr("other labels"));
  EXPECT_TRUE(covers_nothing(rig.store));
}

}  // namespace
}  // namespace sketchcar::testing
