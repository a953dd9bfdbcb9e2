#include "promql/model/spare_blocks.h"

#include <gtest/gtest.h>

#include <random>

namespace sketchcar {
namespace {

TEST(SpareBlocks, KeepTheirValuesWhateverIsTakenReturnedOrLimitedBeside) {
  std::mt19937_64 dice(3);
  std::vector<ValueColumn> columns(20);
  for (int round = 0; round < 200; ++round) {
    if (round % 10 == 0) limit_spare_blocks(dice() % (2 * kMostSpareBytes));
    const std::size_t index = dice() % columns.size();
    const auto mark = static_cast<double>(index + 1);
    ASSERT_EQ(std::ranges::count(columns[index], mark), columns[index].size()) << round;
    columns[index] = ValueColumn(dice() % 100'000, mark);
  }
  limit_spare_blocks(0);
}

TEST(SpareBlocks, TheNextQueryGetsThePagesOfTheLast) {
  limit_spare_blocks(kMostSpareBytes);
  const auto address_for = [](std::size_t values) {
    const ValueColumn column(values);
    return testing::PrintToString(static_cast<const void*>(column.data()));
  };
  EXPECT_EQ(address_for(500'000), address_for(20'000));
  limit_spare_blocks(0);
}

}  // namespace
}  // namespace sketchcar
