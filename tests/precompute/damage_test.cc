// Damage to a file costs only what that file held.

#include <gmock/gmock.h>

#include "precompute/blocks/section.h"
#include "precompute/catalog/catalog.h"
#include "tests/precompute/saved_forms.h"
#include "tests/precompute/scratch_folder.h"

namespace sketchcar::testing {
namespace {

using namespace saved_forms;
using ::testing::Contains;
using ::testing::HasSubstr;

constexpr Millis kStretch = 20 * kMinute;
constexpr const char* kQuery = "sum_over_time(level[19m])";

/// Inside the block with this index.
Grid end_of_stretch(int index) { return {kEpoch + (index + 1) * kStretch - 30 * kSecond, 1, 1}; }

void flip(const std::string& path, std::size_t at) {
  std::string bytes = contents_of(path);
  bytes.at(at) = static_cast<char>(bytes.at(at) ^ 4);
  replace_file(path, bytes);
}

/// Three blocks of `level`, one for each stretch.
class Damage : public ::testing::Test {
 protected:
  Damage() {
    StoreRig rig({}, kVersion3, {.folder = intact.path()});
    for (Millis at = kEpoch; at < kEpoch + 3 * kStretch; at += kStretch) {
      rig.stream(data, {at, at + kStretch - 1});
      EXPECT_TRUE(rig.checkpoint(kOrigin).ok());
    }
    const std::lock_guard lock(rig.store.catalog().mutex);
    const BlockSection& middle = *BlockSection::of(rig.store.catalog().find("level")->samples.at(1));
    block_name = std::filesystem::path(middle.block()->path()).filename();
    place = middle.place();
  }

  /// Each is to the middle block.
  std::map<std::string, std::function<void(const std::string&)>> harms() const {
    using std::filesystem::resize_file;
    return {{"a flip in the data",
             [this](const auto& path) { flip(path, place.offset + place.index_offset / 2); }},
            {"a flip in the index",
             [this](const auto& path) { flip(path, place.offset + place.size.bytes - 9); }},
            {"a truncation",
             [this](const auto& path) { resize_file(path, place.offset + place.size.bytes - 1); }},
            {"an empty file", [](const auto& path) { resize_file(path, 0); }},
            {"a missing file", [](const auto& path) { std::filesystem::remove(path); }}};
  }

  const Dataset data = rough_dataset(3, 3 * kStretch);
  const ScratchFolder intact;
  std::string block_name;
  section::Location place;
};

TEST_F(Damage, ToABlockCostsItsOwnStretchUntilThatIsRepaired) {
  for (const auto& [why, harm] : harms()) {
    for (const bool has_upstream : {false, true}) {
      SCOPED_TRACE(fmt::format("{}, upstream: {}", why, has_upstream));
      const ScratchFolder folder;
      folder.copy_from(intact.path());
      harm(folder.path_of(block_name));
      StoreRig rig({}, kVersion3, {.has_upstream = has_upstream, .folder = folder.path()});
      rig.now = kEpoch + 3 * kStretch;
      ASSERT_TRUE(rig.manifest.load(kOrigin).ok());
      EXPECT_FALSE(rig.ask(kQuery, end_of_stretch(1)).ok());
      rig.store.maintain();
      EXPECT_THAT(rig.store.take_troubles(), Contains(HasSubstr(has_upstream ? "fetched again" : "a hole")));
      EXPECT_FALSE(rig.ask(kQuery, end_of_stretch(1)).ok());
      EXPECT_TRUE(answers(rig, kQuery, end_of_stretch(0), data));
      EXPECT_TRUE(answers(rig, "sum_over_time(level[15m])", end_of_stretch(2).shifted(-2 * kMinute), data));
      EXPECT_EQ(rig.status_of("level").missing.contains(end_of_stretch(1).span()), has_upstream);
      EXPECT_TRUE(rig.checkpoint(kOrigin).ok());
      if (!has_upstream) continue;
      rig.settle(&data);
      EXPECT_TRUE(answers(rig, "sum_over_time(level[55m])", end_of_stretch(2).shifted(-2 * kMinute), data));
    }
  }
}

TEST_F(Damage, IsFoundByALookUp) {
  flip(intact.path_of(block_name), place.offset + place.size.bytes - 9);
  StoreRig rig({}, kVersion3, {.folder = intact.path()});
  ASSERT_TRUE(rig.manifest.load(kOrigin).ok());
  Allowance allowance(SIZE_MAX, nullptr, nullptr);
  const auto series_in = [&](int stretch) {
    const Millis last = end_of_stretch(stretch).start;
    return rig.store.look_up({.selectors = {whole_metric("level")}, .range = {last - kMinute, last}},
                             allowance);
  };
  EXPECT_TRUE(series_in(0).ok());
  EXPECT_FALSE(series_in(1).ok());
}

TEST_F(Damage, IsNotCopiedUnderNewChecksumsByAMerge) {
  flip(intact.path_of(block_name), place.offset + place.index_offset / 2);
  StoreRig rig({}, kVersion3, {.folder = intact.path()});
  ASSERT_TRUE(rig.manifest.load(kOrigin).ok());
  rig.stream(rough_dataset(3, 4 * kStretch), {kEpoch + 3 * kStretch, kEpoch + 4 * kStretch});
  ASSERT_TRUE(rig.checkpoint(kOrigin).ok());
  rig.settle();
  EXPECT_THAT(rig.store.take_troubles(), Contains(HasSubstr(block_name)));
  EXPECT_FALSE(rig.ask(kQuery, end_of_stretch(1)).ok());
  EXPECT_TRUE(answers(rig, kQuery, end_of_stretch(0), data));
}

TEST_F(Damage, ToTheManifestIsMadeGoodFromItsCopy) {
  const std::string path = intact.path_of("manifest");
  const std::string whole = contents_of(path);
  const Answer expected = truth(data, kQuery, end_of_stretch(1));
  const auto expect_loads = [&] {
    StoreRig rig({}, kVersion3, {.folder = intact.path()});
    const Result<Manifest::Loaded> loaded = rig.manifest.load(kOrigin);
    ASSERT_TRUE(loaded.ok()) << loaded.error().message;
    ASSERT_TRUE(keeps_its_word(rig.ask(kQuery, end_of_stretch(1)), expected));
  };
  for (std::size_t at = 0; at < whole.size(); at += 3) {
    replace_file(path, whole.substr(0, at));
    ASSERT_NO_FATAL_FAILURE(expect_loads()) << "cut at " << at;
    replace_file(path, whole);
    flip(path, at);
    ASSERT_NO_FATAL_FAILURE(expect_loads()) << "flipped at " << at;
  }
  std::filesystem::remove(path);
  expect_loads();
}

TEST_F(Damage, ToBothManifestsCoversNothingAndRemovesNoBlock) {
  for (const char* name : {"manifest", "manifest.copy"})
    flip(intact.path_of(name), contents_of(intact.path_of(name)).size() - 40);
  {
    StoreRig rig({}, kVersion3, {.folder = intact.path()});
    const Result<Manifest::Loaded> loaded = rig.manifest.load(kOrigin);
    ASSERT_FALSE(loaded.ok());
    EXPECT_EQ(loaded.error().code, ErrorCode::kCorrupt);
    EXPECT_TRUE(covers_nothing(rig.store));
  }
  EXPECT_TRUE(std::filesystem::exists(intact.path_of(block_name)));
}

TEST(DamageToTables, CostsOnlyTheTables) {
  const ScratchFolder folder;
  folder.copy_from("tests/precompute/examples/forms-1");
  for (const auto& file : std::filesystem::directory_iterator(folder.path())) {
    if (contents_of(file.path()).find("Sketchcar tables") != std::string::npos)
      std::filesystem::resize_file(file, file.file_size() - 20);
  }
  StoreRig rig(every_form(), kVersion3, {.folder = folder.path()});
  ASSERT_TRUE(rig.manifest.load(kOrigin).ok());
  EXPECT_THAT(rig.store.take_troubles(), Contains(HasSubstr("tables are not loaded")));
  EXPECT_FALSE(rig.ask(kFromTable, kOld).ok());
  EXPECT_TRUE(answers(rig, kFromTable, kRecent, example_dataset()));
  EXPECT_TRUE(answers(rig, kFromPanes, kOld, example_dataset()));
}

}  // namespace
}  // namespace sketchcar::testing
