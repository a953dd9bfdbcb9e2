// Each sketch against the exact answer, at the bound that it states, whole and merged from parts.

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <random>

#include "precompute/sketches/bounds.h"
#include "precompute/sketches/count_min.h"
#include "precompute/sketches/heavy_keys.h"
#include "precompute/sketches/hyperloglog.h"
#include "precompute/sketches/kll.h"
#include "precompute/sketches/theta.h"
#include "precompute/tables/sketch_cells.h"
#include "promql/functions/statistics.h"

namespace sketchcar {
namespace {

constexpr SketchParams kKll{.family = Family::kKll, .k = 64, .delta = 0.01};
constexpr SketchParams kHll{.family = Family::kHll, .precision = 8, .delta = 0.01};
constexpr SketchParams kCountMin{.family = Family::kCountMin, .width = 64, .depth = 3};
constexpr SketchParams kCountSketch{.family = Family::kCountSketch, .width = 64, .depth = 3, .delta = 0.05};

enum class Shape { kUniform, kZipf, kAscending, kSpikes };
constexpr Shape kShapes[] = {Shape::kUniform, Shape::kZipf, Shape::kAscending, Shape::kSpikes};

/// Sorted input is hardest on KLL. The spikes are as many as can each spoil a row of the sketches above.
std::vector<double> values_of(Shape shape, std::size_t count) {
  std::mt19937_64 dice(count);
  std::vector<double> values(count);
  for (std::size_t i = 0; i < count; ++i) {
    const auto place = static_cast<double>(i + 1);
    const double by_shape[] = {std::uniform_real_distribution(1.0, 2.0)(dice), 1e6 / place, place,
                               i < 20 ? 1e6 : 1};
    values[i] = by_shape[static_cast<int>(shape)];
  }
  if (shape != Shape::kAscending) std::shuffle(values.begin(), values.end(), dice);
  return values;
}

struct Tally {
  double misses = 0;
  double trials = 0;
  double inexact = 0;

  void add(double low, double value, double high, bool is_exact) {
    const bool is_between = low - 1e-9 * std::abs(low) <= value && value <= high + 1e-9 * std::abs(high);
    misses += is_between ? 0 : 1;
    inexact += is_exact ? 0 : 1;
    ++trials;
  }
  void add(const Estimate& estimate, double truth) {
    add(estimate.low, truth, estimate.high, estimate.value == truth);
  }
  bool is_within(double delta) const { return misses <= delta * trials + 3 * std::sqrt(delta * trials); }
};

template <typename Sketch>
std::string packed(Sketch& sketch) {
  std::string bytes;
  sketch.pack(bytes);
  EXPECT_TRUE(sketch.check_packed(bytes).ok());
  return bytes;
}

KllSketch kll_of(std::span<const double> values, std::size_t parts, std::uint64_t seed) {
  KllSketch whole(kKll.k, seed);
  for (std::size_t part = 0; part < parts; ++part) {
    KllSketch sketch(kKll.k, derive_seed(seed, part));
    for (const double value : values.subspan(part * values.size() / parts, values.size() / parts))
      sketch.add(value);
    whole.add_packed(packed(sketch));
  }
  return whole;
}

/// Its keys follow each other, which is the worst case for a weak hash. Parts overlap by half.
std::string hll_of(std::size_t count, std::uint64_t stride, std::size_t parts, std::uint64_t seed) {
  SketchParams params = kHll;
  params.seed = seed;
  HyperLogLog whole(params);
  for (std::size_t part = 0; part < parts; ++part) {
    HyperLogLog sketch(params);
    for (std::size_t i = part * count / parts; i < std::min(count, (part + 2) * count / parts); ++i) {
      sketch.add(i * stride);
    }
    whole.add_packed(packed(sketch));
  }
  return packed(whole);
}

/// Key i has weight values[i], which each part holds a share of.
std::string frequencies_of(SketchParams params, std::span<const double> values, int parts,
                           std::uint64_t seed) {
  params.seed = seed;
  std::vector<WeightedKey> batch;
  for (const double value : values) batch.push_back({batch.size(), value / parts});
  const auto part = make_frequency_sketch(params);
  part->add(batch);
  const auto whole = make_frequency_sketch(params);
  for (int i = 0; i < parts; ++i) EXPECT_TRUE(whole->merge(packed(*part), Direction::kAdd).ok());
  return packed(*whole);
}

TEST(Bounds, MatchTheirFormulas) {
  EXPECT_NEAR(local_error({.family = Family::kKll, .k = 200, .delta = 0.05})->epsilon, 0.0133, 1e-4);
  EXPECT_NEAR(local_error({.family = Family::kHll, .precision = 16, .delta = 0.01})->epsilon,
              2.576 * 1.04 / 256, 1e-4);
  EXPECT_NEAR(local_error(kCountMin)->epsilon, 2.71828 / 64, 1e-6);
  EXPECT_NEAR(local_error(kCountMin)->delta, 0.0498, 1e-4);
  EXPECT_NEAR(local_error({.family = Family::kCountMin, .width = 64, .depth = 7, .heavy_keys = 10})->delta,
              0.00912, 1e-5);
  EXPECT_EQ(count_min_depth(0.01, 0), 5);
  EXPECT_EQ(count_min_depth(0.01, 10), 7);
  EXPECT_NEAR(row_miss_chance(3, 0.028), 0.1, 1e-9);  // 3 * 0.1^2 * 0.9 + 0.1^3
  EXPECT_NEAR(row_miss_chance(2, 0.19), 0.1, 1e-9);
  EXPECT_EQ(stated_relative_error(1, 5), 0.25);
  EXPECT_FALSE(local_error({.family = Family::kKll, .k = 200, .delta = 0.001}));
  EXPECT_FALSE(local_error({.family = Family::kHll, .precision = 4, .delta = 0.01}));
  EXPECT_FALSE(local_error({.family = Family::kCountSketch, .width = 64, .depth = 3}));
}

TEST(Bounds, PredictPackedSizes) {
  for (const std::size_t count : {10U, 60U, 200U, 5000U}) {
    const std::vector<double> values = values_of(Shape::kUniform, count);
    KllSketch kll = kll_of(values, 1, 1);
    for (const auto& [params, bytes] : {std::pair(kKll, packed(kll)), std::pair(kHll, hll_of(count, 1, 1, 1)),
                                        std::pair(kCountMin, frequencies_of(kCountMin, values, 1, 1))}) {
      const auto inputs = static_cast<double>(count);
      const double presence = params == kCountMin ? inputs / 8 : 0;
      EXPECT_NEAR(expected_cell_bytes(params, inputs) / (static_cast<double>(bytes.size()) + presence), 1,
                  0.25)
          << name_of(params.family) << " of " << count;
    }
  }
}

TEST(Kll, KeepsItsRankError) {
  for (const Shape shape : kShapes) {
    for (const auto& [count, parts] :
         {std::pair(80U, 1U), {600U, 1U}, {4000U, 1U}, {4000U, 8U}, {4000U, 100U}}) {
      const std::vector<double> values = values_of(shape, count);
      std::vector<double> sorted = values;
      std::ranges::sort(sorted);
      const auto truth = [&](double phi) {
        const QuantileRanks ranks(std::clamp(phi, 0.0, 1.0), sorted.size());
        return ranks.blend(sorted[ranks.lower], sorted[ranks.upper]);
      };
      Tally tally;
      double delta = 0;
      for (std::uint64_t seed = 0; seed < 100; ++seed) {
        KllSketch sketch = kll_of(values, parts, seed);
        const double rank = sketch.doubt().rank;
        delta = sketch.doubt().delta;
        ASSERT_LE(rank, local_error(kKll)->epsilon);
        for (const double phi : {0.0, 0.01, 0.25, 0.5, 0.7, 0.9, 0.99, 1.0}) {
          const double value = *sketch.quantile(phi);
          tally.add(truth(phi - rank), value, truth(phi + rank), value == truth(phi));
        }
      }
      EXPECT_TRUE(tally.is_within(delta)) << tally.misses << " of " << count << " in " << parts;
      EXPECT_TRUE(tally.inexact > 0 || shape == Shape::kSpikes);
    }
  }
}

TEST(Kll, IsExactWhileSmallAndDeclinesWhatIsNotFinite) {
  KllSketch sketch(kKll.k, 1);
  for (const double value : {4.0, absent_value(), 1.0, 2.0}) sketch.add(value);
  EXPECT_EQ(*sketch.quantile(0.75), 3);
  EXPECT_EQ(sketch.doubt().rank, 0);
  EXPECT_EQ(*sketch.quantile(2), kInfiniteValue);
  for (const double odd : {kNotANumber, kInfiniteValue, -kInfiniteValue}) {
    KllSketch other(kKll.k, 2);
    other.add(odd);
    KllSketch merged = sketch;
    merged.add_packed(packed(other));
    EXPECT_EQ(merged.quantile(0.5).error().code, ErrorCode::kInexact);
  }
}

TEST(HyperLogLog, KeepsItsBoundAndMergesWithoutLoss) {
  for (const std::uint64_t stride :
       {std::uint64_t{1}, std::uint64_t{1} << 40, std::uint64_t{0x2545f4914f6cdd1d}}) {
    for (const std::size_t count : {1U, 63U, 70U, 300U, 700U, 4000U}) {
      Tally tally;
      for (std::uint64_t seed = 0; seed < 1000; ++seed) {
        const std::string bytes = hll_of(count, stride, 1, seed);
        EXPECT_TRUE(seed >= 20 || hll_of(count, stride, 7, seed) == bytes);
        HyperLogLog sketch(kHll);
        sketch.add_packed(bytes);
        tally.add(sketch.estimate(), static_cast<double>(count));
      }
      EXPECT_TRUE(tally.is_within(kHll.delta)) << tally.misses << " of " << count;
      EXPECT_EQ(tally.inexact > 0, count > 63);
    }
  }
}

TEST(FrequencySketches, KeepTheirBounds) {
  for (const SketchParams& params : {kCountMin, kCountSketch}) {
    const auto family = make_frequency_sketch(params);
    for (const Shape shape : kShapes) {
      for (const auto& [count, parts] : {std::pair(8U, 1), {23U, 1}, {400U, 1}, {400U, 4}}) {
        std::vector<double> values = values_of(shape, count);
        for (std::size_t i = 0; i < count && params == kCountSketch; i += 3) values[i] = -values[i];
        Tally tally;
        for (std::uint64_t seed = 0; seed < 400; ++seed) {
          const std::string bytes = frequencies_of(params, values, parts, seed);
          for (std::size_t key = seed % 8; key < count; key += 8) {
            const std::optional<Estimate> estimate = family->estimate(FrequencySketch::View(bytes), key);
            if (estimate) tally.add(*estimate, values[key]);
            ASSERT_TRUE(params != kCountMin || estimate.value().high >= values[key] * (1 - 1e-12));
          }
        }
        EXPECT_TRUE(tally.is_within(local_error(params)->delta)) << tally.misses << " of " << tally.trials;
        EXPECT_GE(tally.trials, 49 * count);
        EXPECT_TRUE(tally.inexact > 0 || count < 400);
      }
    }
  }
}

TEST(CountMin, ReadsANarrowerBoundFromSkewedCounters) {
  const std::vector<double> values = values_of(Shape::kZipf, 5000);
  const std::string bytes = frequencies_of(kCountMin, values, 1, 1);
  const Estimate estimate =
      CountMin(kCountMin)
          .estimate(FrequencySketch::View(bytes),
                    static_cast<std::size_t>(std::ranges::max_element(values) - values.begin()))
          .value_or(Estimate());
  const double worst_case =
      local_error(kCountMin)->epsilon * (std::reduce(values.begin(), values.end()) - 1e6);
  EXPECT_TRUE(estimate.low <= 1e6 && 1e6 <= estimate.high);
  EXPECT_LT(estimate.high - estimate.low, worst_case / 2);
}

TEST(Theta, KeepsItsBoundUnderEachOperator) {
  constexpr double kDelta = 0.05;
  for (const std::uint64_t count : {30U, 3000U}) {
    Tally tally;
    for (std::uint64_t seed = 0; seed < 300; ++seed) {
      const auto keys_from = [&](std::uint64_t first) {
        std::vector<std::uint64_t> keys(count);
        std::iota(keys.begin(), keys.end(), first);
        return *ThetaSketch::unpack(ThetaSketch::of(keys, 128, seed).pack());
      };
      const ThetaSketch left = keys_from(0);
      const ThetaSketch right = keys_from(count / 3);
      const auto third = static_cast<double>(count) / 3;
      tally.add(left.united_with(right).estimate(kDelta).value_or(Estimate()), 4 * third);
      tally.add(left.shared_with(right).estimate(kDelta).value_or(Estimate()), 2 * third);
      tally.add(left.without(right).estimate(kDelta).value_or(Estimate()), third);
      EXPECT_EQ(left.without(left).estimate(kDelta).has_value(), count < 128);
    }
    EXPECT_TRUE(tally.is_within(kDelta)) << tally.misses << " of " << tally.trials;
    EXPECT_EQ(tally.inexact > 0, count > 128);
  }
}

TEST(FrequencySketches, ADifferenceBringsAnOldCopyUpToDate) {
  for (const SketchParams& params : {kCountMin, kCountSketch}) {
    std::vector<double> values(300, 4);
    const std::string before = frequencies_of(params, values, 1, params.seed);
    values[7] = 1000;
    const std::string after = frequencies_of(params, values, 1, params.seed);
    const auto sketch = make_frequency_sketch(params);
    ASSERT_TRUE(sketch->merge(after, Direction::kAdd).ok() && sketch->merge(before, Direction::kRemove).ok());
    const std::string difference = packed(*sketch);
    EXPECT_LT(difference.size(), after.size() / 10);
    sketch->restart(params.seed);
    ASSERT_TRUE(sketch->merge(before, Direction::kAdd).ok() &&
                sketch->merge(difference, Direction::kAdd).ok());
    const Estimate got = *sketch->estimate(FrequencySketch::View(packed(*sketch)), 7);
    const Estimate wanted = *sketch->estimate(FrequencySketch::View(after), 7);
    EXPECT_EQ(got.value, wanted.value);
    EXPECT_DOUBLE_EQ(got.low, wanted.low);
    EXPECT_FALSE(sketch->merge(frequencies_of(params, values, 1, params.seed + 1), Direction::kAdd).ok());
  }
}

TEST(FrequencySketches, GiveNothingAfterAWeightThatTheyCannotTake) {
  for (const SketchParams& params : {kCountMin, kCountSketch}) {
    for (const double odd : {-1.0, kNotANumber, kInfiniteValue, -kInfiniteValue, 1e308}) {
      const std::string bytes = frequencies_of(params, std::vector{5.0, odd}, 2, 1);
      EXPECT_EQ(make_frequency_sketch(params)->estimate(FrequencySketch::View(bytes), 0).has_value(),
                odd == -1 && params == kCountSketch);
    }
  }
}

TEST(HeavyKeys, NameTheLargestAndBoundTheOthers) {
  Matrix weights(2);
  const double rows[][2] = {{5, 1}, {9, absent_value()}, {2, 7}, {3, 4}};
  for (const auto& row : rows) weights.accept(Labels{{"key", std::to_string(weights.rows())}}, {row});
  const HeavyKeys keys = HeavyKeys::largest(weights, 0, 2);
  EXPECT_EQ(keys.named, std::vector({weights.labels(0), weights.labels(1)}));
  EXPECT_EQ(keys.others, 3);
  EXPECT_FALSE(HeavyKeys::largest(weights, 1, 3).others);
  std::string bytes;
  keys.pack(bytes);
  EXPECT_EQ(HeavyKeys::unpack(bytes)->named, keys.named);
  EXPECT_EQ(HeavyKeys::unpack(bytes)->others, 3);
  for (std::size_t size = 0; size < bytes.size(); ++size)
    EXPECT_FALSE(HeavyKeys::unpack(bytes.substr(0, size)).ok());
}

/// `use` says whether it took the bytes, and must then have read them without fault.
void expect_safe_when_damaged(const std::string& bytes, const std::function<bool(const std::string&)>& use) {
  EXPECT_TRUE(use(bytes));
  EXPECT_FALSE(use(bytes + "x"));
  EXPECT_FALSE(use(bytes.substr(0, bytes.size() - 1)));
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    use(bytes.substr(0, at + 1));
    for (const int mask : {0x01, 0x40, 0xff}) {
      std::string damaged = bytes;
      damaged[at] = static_cast<char>(damaged[at] ^ mask);
      use(damaged);
    }
  }
}

TEST(Sketches, RefuseOrSurviveDamagedBytes) {
  for (const std::size_t count : {5U, 300U}) {
    const std::vector<double> values = values_of(Shape::kZipf, count);
    KllSketch kll = kll_of(values, 1, 1);
    expect_safe_when_damaged(packed(kll), [&](const std::string& bytes) {
      if (!kll.check_packed(bytes).ok()) return false;
      kll.restart(1);
      kll.add_packed(bytes);
      const Result<double> greatest = kll.quantile(1);
      EXPECT_TRUE(!greatest.ok() || std::isfinite(*greatest));
      return true;
    });
    expect_safe_when_damaged(hll_of(count, 1, 1, 1), [](const std::string& bytes) {
      HyperLogLog sketch(kHll);
      if (!sketch.check_packed(bytes).ok()) return false;
      sketch.add_packed(bytes);
      EXPECT_GE(sketch.estimate().low, 1);
      return true;
    });
    const auto sketch = make_frequency_sketch(kCountMin);
    expect_safe_when_damaged(frequencies_of(kCountMin, values, 1, 0), [&](const std::string& bytes) {
      if (!sketch->check_packed(bytes).ok()) return false;
      const FrequencySketch::View view(bytes);
      sketch->restart(view.seed());
      EXPECT_TRUE(sketch->merge(bytes, Direction::kAdd).ok());
      EXPECT_GE(sketch->estimate(view, 1).value_or(Estimate{}).low, 0);
      return true;
    });
  }
}

}  // namespace
}  // namespace sketchcar
