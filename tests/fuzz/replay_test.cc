// Runs each fuzz target on its seeds, and on every input with which it once found a fault.

#include <gtest/gtest.h>

#include <filesystem>

#include "tests/fuzz/support.h"
#include "tests/fuzz/targets.h"

namespace sketchcar::testing {
namespace {

class Replay : public ::testing::TestWithParam<std::string_view> {
 protected:
  const FuzzTarget& target = **std::ranges::find(kFuzzTargets, GetParam(), &FuzzTarget::name);
};

// Otherwise a change of format could leave a fuzzer knocking at the first check.
TEST_P(Replay, MostSeedsAreAccepted) {
  const std::vector<std::string> seeds = target.seeds();
  EXPECT_GT(2 * std::ranges::count_if(seeds, target.run), seeds.size());
}

TEST_P(Replay, FindingsStayFixed) {
  const std::string prefix = fmt::format("{}-", target.name);
  EXPECT_NO_THROW(target.run(""));
  for (const auto& file : std::filesystem::directory_iterator("tests/fuzz/findings")) {
    if (!file.path().filename().string().starts_with(prefix)) continue;
    EXPECT_NO_THROW(target.run(read_whole(file.path()))) << file.path();
  }
}

std::vector<std::string_view> target_names() {
  std::vector<std::string_view> names;
  for (const FuzzTarget* target : kFuzzTargets) names.push_back(target->name);
  return names;
}

TEST(Findings, EachNamesItsTarget) {
  for (const auto& file : std::filesystem::directory_iterator("tests/fuzz/findings")) {
    const std::string name = file.path().filename().string();
    EXPECT_EQ(std::ranges::count(target_names(), name.substr(0, name.find('-'))), 1) << name;
  }
}

INSTANTIATE_TEST_SUITE_P(Fuzz, Replay, ::testing::ValuesIn(target_names()),
                         [](const auto& row) { return std::string(row.param); });

}  // namespace
}  // namespace sketchcar::testing
