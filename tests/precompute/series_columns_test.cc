#include "precompute/chunks/series_columns.h"

#include <gtest/gtest.h>

#include <deque>
#include <random>

#include "precompute/chunks/bit_packing.h"
#include "precompute/chunks/sample_runs.h"
#include "tests/support/vector_targets.h"

namespace sketchcar {
namespace {

constexpr std::size_t kChunks = 3;

/// Columns lie in strings that end with just the bytes that a reader may touch.
class Shelf {
 public:
  template <typename Item>
  std::string_view keep(void (*encode)(std::span<const Item>, std::string&), std::span<const Item> items) {
    std::string bytes;
    encode(items, bytes);
    bytes.append(kSpareBytes, '\0');
    const std::vector<char>& kept = columns_.emplace_back(bytes.begin(), bytes.end());
    return {kept.data(), kept.size() - kSpareBytes};
  }

  std::atomic<bool> is_damaged = false;

 private:
  std::deque<std::vector<char>> columns_;
};

struct Target {
  std::array<std::vector<Millis>, kChunks> times;
  std::array<std::string_view, kChunks> columns;
};

Target make_target(std::mt19937_64& dice, Shelf& shelf) {
  Target target;
  const bool is_regular = dice() % 2 == 0;
  Millis time = 0;
  for (std::size_t chunk = 0; chunk < kChunks; ++chunk) {
    const bool jitters = !is_regular && dice() % 2 == 0;
    const bool misses = dice() % 2 == 0;
    for (std::size_t count = 1 + dice() % Chunk::kMaxSamples; count > 0; --count) {
      time += misses && dice() % 50 == 0 ? 2000 : 1000;
      target.times[chunk].push_back(time +
                                    (jitters || dice() % 100 == 0 ? static_cast<Millis>(dice() % 9) : 0));
    }
    target.columns[chunk] = shelf.keep<Millis>(encode_times, target.times[chunk]);
  }
  return target;
}

/// Adds a series of `target` to `columns`, its last stretch as plain samples. Returns what they should hold.
SampleBuffer add_series(std::mt19937_64& dice, const Target& target, TimeRange range, Shelf& shelf,
                        SeriesColumns& columns) {
  SampleBuffer expected;
  const std::uint64_t spread = std::uint64_t{1} << (dice() % 40);
  const double scale = dice() % 2 == 0 ? 1 : 100;
  const bool is_counter = dice() % 3 != 0;
  std::uint64_t total = 0;
  for (std::size_t index = 0; index < kChunks; ++index) {
    const std::vector<Millis>& times = target.times[index];
    std::vector<double> values(times.size());
    if (dice() % 8 == 0) total = 0;
    for (double& value : values)
      value = static_cast<double>(total = (is_counter ? total : 0) + dice() % spread) / scale;
    if (dice() % 6 == 0)
      values[dice() % 2 == 0 ? values.size() - 1 : dice() % values.size()] = stale_marker();
    const SampleSpan wanted = SampleSpan{times, values}.within(range);
    expected.append(wanted);
    const Chunk chunk{{times.front(), times.back()},
                      times.size(),
                      target.columns[index],
                      shelf.keep<double>(encode_values, values),
                      std::ranges::is_sorted(values)};
    if (index + 1 == kChunks) {
      columns.add(wanted);
    } else {
      columns.add(chunk, range, shelf.is_damaged);
    }
  }
  drop_stale_markers(expected);
  return expected;
}

void expect_picks(std::mt19937_64& dice, SeriesColumns& columns, SampleSpan expected) {
  std::vector<std::uint32_t> indices;
  for (std::size_t index = dice() % 20; index < expected.size(); index += dice() % 20)
    indices.push_back(static_cast<std::uint32_t>(index));
  indices.push_back(SeriesColumns::kLastIndex);
  const SampleSpan got = columns.decode_at(indices.data());
  indices.pop_back();
  for (const std::uint32_t index : indices) ASSERT_EQ(got.values[index], expected.values[index]) << index;
  EXPECT_TRUE(!got.never_falls || std::ranges::is_sorted(expected.values));
}

std::vector<Millis> times_on(const BrokenLine& line) {
  std::vector<Millis> times;
  for (const LinePiece piece : line.pieces) {
    while (times.size() < std::min(piece.end, line.size))
      times.push_back(static_cast<Millis>(piece.level + line.slope * times.size()));
  }
  return times;
}

TEST(SeriesColumns, GiveEachSeriesItsSamplesAndShareOnlyEqualTimes) {
  for_each_vector_target([] {
    std::mt19937_64 dice(11);
    Shelf shelf;
    SeriesColumns columns;
    Target target = make_target(dice, shelf);
    TimeRange range = kAllTime;
    std::vector<Millis> last_times;
    int shared = 0;
    int rising = 0;
    int lined = 0;
    for (int round = 0; round < 400; ++round) {
      if (dice() % 5 == 0) target = make_target(dice, shelf);
      if (dice() % 9 == 0)
        range = {static_cast<Millis>(dice() % 300'000), static_cast<Millis>(300'000 + dice() % 900'000)};
      columns.start_series();
      const SampleBuffer expected = add_series(dice, target, range, shelf, columns);
      const bool has_same_times = columns.finish_series(/*drops_stale_markers=*/true);
      if (round % 2 == 0) expect_picks(dice, columns, expected.span());
      const SampleSpan got = columns.decode();
      const std::optional<BrokenLine> line = columns.line();
      const std::span<const Millis> times = expected.span().times;
      ASSERT_TRUE(!line || std::ranges::equal(times_on(*line), times)) << round;
      ASSERT_TRUE(std::ranges::equal(got.values, expected.span().values)) << round;
      ASSERT_TRUE(!has_same_times || std::ranges::equal(times, last_times)) << round;
      ASSERT_TRUE(!got.never_falls || std::ranges::is_sorted(got.values)) << round;
      shared += has_same_times ? 1 : 0;
      rising += got.never_falls ? 1 : 0;
      lined += line ? 1 : 0;
      ASSERT_TRUE((line && round % 3 != 0) || std::ranges::equal(columns.times(), times)) << round;
      last_times.assign(times.begin(), times.end());
    }
    EXPECT_FALSE(shelf.is_damaged);
    EXPECT_GT(shared, 60);
    EXPECT_GT(rising, 60);
    EXPECT_GT(lined, 60);
  });
}

TEST(SeriesColumns, CutALineAtAnyTimeAroundAnEarlyOrLateScrape) {
  for (const Millis jitter : {-3, 3, 10}) {
    Shelf shelf;
    std::vector<Millis> times(40);
    for (int i = 0; i < 40; ++i)
      times[i] = Millis{i} * 10 + (i == 20 || (i > 20 && jitter == 10) ? jitter : 0);
    const std::vector<double> values(times.size());
    const Chunk chunk{{times.front(), times.back()},
                      times.size(),
                      shelf.keep<Millis>(encode_times, times),
                      shelf.keep<double>(encode_values, values)};
    SeriesColumns columns;
    for (Millis cut = 180; cut < 230; ++cut) {
      for (const TimeRange range : {TimeRange{0, cut}, TimeRange{cut, 400}}) {
        columns.start_series();
        columns.add(chunk, range, shelf.is_damaged);
        columns.finish_series(/*drops_stale_markers=*/false);
        const std::vector<Millis> got = times_on(columns.line().value_or(BrokenLine()));
        ASSERT_TRUE(std::ranges::equal(got, SampleSpan{times, values}.within(range).times)) << cut;
      }
    }
  }
}

}  // namespace
}  // namespace sketchcar
