#include <random>

#include "precompute/global/frame.h"
#include "precompute/global/piece_coder.h"
#include "promql/model/allowance.h"
#include "tests/hub/world.h"

namespace sketchcar::testing {
namespace {

double any_value(std::mt19937_64& dice, double last) {
  const double kinds[] = {last,
                          absent_value(),
                          static_cast<double>(dice() % 1000) - 500,
                          last * 1.001,
                          -0.0,
                          std::nan(""),
                          HUGE_VAL,
                          0x1p53,
                          5e-324,
                          std::bit_cast<double>(dice() >> 2),
                          -1e-3 * static_cast<double>(dice() % 999)};
  return kinds[dice() % std::size(kinds)];
}

TEST(PieceCoder, GivesBackEveryBitAndRoundsWithinTheTolerance) {
  const PartPlan plan{.expr = parsed("level"), .length = kSecond};
  FrameCoder writer;
  FrameCoder reader;
  std::mt19937_64 dice(1);
  for (int round = 0; round < 500; ++round) {
    const Grid grid{kEpoch + static_cast<Millis>(dice() % 100) * kSecond, kSecond, 1 + dice() % 9};
    Piece piece{grid, Matrix(grid.count)};
    for (int pod = 0; pod < 6; ++pod) {
      if (dice() % 3 == 0) continue;
      double last = 1;
      const std::span<double> values =
          piece.values.values(piece.values.add_row({{"\xfe", fmt::format("\xff{}", pod)}}));
      for (double& value : values) value = last = any_value(dice, last);
      values[0] = pod;
    }
    const Matrix exact = piece.values;
    const double tolerance = round % 3 == 0 ? 0 : std::exp2(-static_cast<double>(dice() % 30)) / 5;
    round_values(piece.values, tolerance);
    const Result<std::vector<StreamUpdate>> read = reader.decode(writer.encode({{plan, piece}}), {});
    ASSERT_TRUE(read.ok()) << read.error().message;
    const Matrix& got = read->at(0).piece.values;
    ASSERT_EQ(read->at(0).piece.grid, grid);
    ASSERT_EQ(got.rows(), exact.rows());
    for (std::size_t row = 0; row < got.rows(); ++row) {
      std::size_t own = 0;
      while (exact.labels(own) != got.labels(row)) ++own;
      const Row sent = got.row(row);
      ASSERT_TRUE(
          std::ranges::equal(std::as_bytes(sent.values), std::as_bytes(piece.values.row(own).values)));
      for (std::size_t step = 0; step < grid.count; ++step) {
        const double value = exact.row(own).values[step];
        if (!std::isfinite(value) || sent.values[step] == value) continue;
        ASSERT_LE(std::abs(sent.values[step] - value), tolerance * std::abs(value));
        ASSERT_TRUE(sent.low[step] <= value && value <= sent.high[step]);
      }
    }
  }
}

TEST(PieceCoder, ValuesThatStayInTheirBucketsCostNothing) {
  PieceCoder coder({.expr = parsed("level"), .length = 1});
  wire::Piece out;
  for (const Millis time : {0, 1}) {
    Piece piece{{time, 1, 1}, Matrix(1)};
    piece.values.values(piece.values.add_row({{"pod", "a"}}))[0] = 1.001 + 0.001 * static_cast<double>(time);
    round_values(piece.values, 0.01);
    out.Clear();
    coder.encode(piece, out);
  }
  EXPECT_EQ(out.values() + out.new_value_rows(), "");
}

}  // namespace

}  // namespace sketchcar::testing
