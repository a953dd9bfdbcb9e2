#include "precompute/tables/value_block.h"

#include <gtest/gtest.h>

#include <bit>
#include <random>

#include "promql/model/matrix.h"

namespace sketchcar {
namespace {

TEST(ValueBlock, GivesBackTheBitsOfAnyRunOfWrites) {
  const double choices[] = {absent_value(), 1, 0.0, -0.0, std::nan("")};
  std::mt19937_64 dice(1);
  for (int round = 0; round < 300; ++round) {
    ValueBlock block;
    ValueBlock::Values expected;
    expected.fill(absent_value());
    for (int write = 0; write < 8; ++write) {
      const std::size_t offset = write == 7 ? 0 : dice() % kBlockPoints;
      const std::size_t count = write == 7 ? kBlockPoints : 1 + dice() % (kBlockPoints - offset);
      const std::size_t kinds = 1 + dice() % (round % 2 == 0 ? 2 : std::size(choices));
      for (std::size_t i = 0; i < count; ++i) expected[offset + i] = choices[dice() % kinds];
      block.write(offset, std::span(expected).subspan(offset, count));

      const BlockSlice slice{.offset = dice() % 4, .stride = 1 + dice() % 3, .count = 20};
      ValueBlock::Values read;
      block.read(slice, read.data());
      for (std::size_t i = 0; i < slice.count; ++i) {
        ASSERT_EQ(std::bit_cast<std::uint64_t>(read[i]),
                  std::bit_cast<std::uint64_t>(expected[slice.offset + i * slice.stride]));
      }
    }
  }
}

TEST(ValueBlock, OneValueWithGapsTakesNoHeap) {
  ValueBlock block;
  block.write(10, std::array{1.0, absent_value(), 1.0});
  EXPECT_EQ(block.memory_bytes(), 0);
  block.write(13, std::array{2.0});
  EXPECT_GT(block.memory_bytes(), 0);
  block.write(13, std::array{absent_value()});
  EXPECT_EQ(block.memory_bytes(), 0);
}

}  // namespace
}  // namespace sketchcar
