#include "precompute/sketches/ddsketch.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "promql/functions/statistics.h"
#include "promql/model/sample.h"

namespace sketchcar {
namespace {

using Random = std::mt19937_64;
using Values = std::vector<double>;

double uniform(Random& random) { return static_cast<double>((random() >> 11) + 1) * 0x1p-53; }

// The first or last value of a bucket, where the error is greatest.
double bucket_edge(Random& random, double alpha) {
  DDSketch probe(alpha);
  probe.add(std::exp(20 * uniform(random) - 10));
  return random() % 2 == 0 ? probe.at_rank(0).low : probe.at_rank(0).high;
}

struct Shape {
  const char* name;
  double (*next)(Random& random, double alpha);
};

constexpr Shape kShapes[] = {
    {"uniform", [](Random& random, double) { return 1000 * uniform(random); }},
    {"Zipf", [](Random& random, double) { return std::floor(std::pow(uniform(random), -2)); }},
    {"signed", [](Random& random, double) { return uniform(random) - 0.5; }},
    {"constant", [](Random&, double) { return -7.0; }},
    {"bucket edges", bucket_edge},
    {"two far modes", [](Random& random, double) { return random() % 2 == 0 ? 1e-300 : 1e300; }},
    {"every magnitude", [](Random& random, double) { return std::bit_cast<double>(random()); }},
    {"subnormal",
     [](Random& random, double) { return std::bit_cast<double>(random() >> (11 + random() % 53)); }},
    {"special",
     [](Random& random, double) {
       return std::array{0.0,
                         -0.0,
                         1.0,
                         kNotANumber,
                         -kNotANumber,
                         kInfiniteValue,
                         -kInfiniteValue,
                         std::numeric_limits<double>::max()}[random() % 8];
     }},
};

Values draw(const Shape& shape, std::size_t count, double alpha, Random& random) {
  Values values(count);
  for (double& value : values) value = shape.next(random, alpha);
  return values;
}

DDSketch sketch_of(std::span<const double> values, double alpha = 0.01) {
  DDSketch sketch(alpha);
  sketch.add(values);
  return sketch;
}

std::string packed(const DDSketch& sketch) {
  std::string bytes;
  sketch.pack(bytes);
  return bytes;
}

bool encloses(double low, double truth, double high) {
  return std::isnan(truth) ? std::isnan(low) && std::isnan(high) : low <= truth && truth <= high;
}

bool is_within(double estimate, double truth, double alpha) {
  if (!std::isfinite(truth)) return encloses(estimate, truth, estimate);
  return std::abs(static_cast<long double>(estimate) - truth) <=
         alpha * std::abs(static_cast<long double>(truth));
}

void expect_guarantee(const DDSketch& sketch, Values values) {
  ASSERT_EQ(sketch.count(), values.size());
  std::sort(values.begin() + static_cast<std::ptrdiff_t>(move_nans_first(values)), values.end());
  for (std::size_t rank = 0; rank < values.size(); ++rank) {
    const Estimate estimate = sketch.at_rank(rank);
    ASSERT_PRED3(is_within, estimate.value, values[rank], sketch.alpha());
    ASSERT_PRED3(encloses, estimate.low, values[rank], estimate.high);
  }
  for (const double phi : {-1.0, 0.0, 0.001, 0.25, 0.5, 0.9, 0.99, 1.0, 2.0, kNotANumber}) {
    const Estimate estimate = sketch.quantile(phi);
    ASSERT_PRED3(encloses, estimate.low, quantile_by_selection(values, phi), estimate.high) << phi;
    ASSERT_PRED3(encloses, estimate.low, estimate.value, estimate.high) << phi;
  }
}

TEST(DDSketch, KeepsItsBoundBeforeAndAfterMerging) {
  Random random(1);
  for (const double alpha : {1e-4, 0.001, 0.01, 0.05, 0.49}) {
    for (const Shape& shape : kShapes) {
      DDSketch merged(alpha);
      Values all;
      for (const std::size_t count : {1, 2, 30, 1500}) {
        SCOPED_TRACE(fmt::format("{} values, {}, alpha {}", count, shape.name, alpha));
        const Values values = draw(shape, count, alpha, random);
        const DDSketch part = sketch_of(values, alpha);
        expect_guarantee(part, values);
        ASSERT_TRUE(merged.check_packed(packed(part)).ok());
        merged.add_packed(packed(part));
        all.insert(all.end(), values.begin(), values.end());
        expect_guarantee(merged, all);
        ASSERT_EQ(packed(merged), packed(sketch_of(all, alpha)));
      }
    }
  }
}

TEST(DDSketch, TakingValuesBackLeavesNoTrace) {
  Random random(2);
  for (const Shape& shape : kShapes) {
    const Values kept = draw(shape, 50, 0.01, random);
    const Values passing = draw(shape, 500, 0.01, random);
    DDSketch sketch = sketch_of(passing);
    sketch.add(kept);
    sketch.add(passing);
    sketch.remove_packed(packed(sketch_of(passing)));
    sketch.remove(passing);
    EXPECT_EQ(packed(sketch), packed(sketch_of(kept))) << shape.name;
    expect_guarantee(sketch, kept);
    sketch.clear();
    sketch.add(passing);
    expect_guarantee(sketch, passing);
  }
}

TEST(DDSketch, CountsPastThirtyTwoBits) {
  DDSketch sketch = sketch_of(Values{1, 1.03, 1.03, 100});
  for (int doubling = 0; doubling < 40; ++doubling) sketch.add_packed(packed(sketch));
  EXPECT_EQ(sketch.count(), std::uint64_t{4} << 40);
  EXPECT_PRED3(is_within, sketch.at_rank((std::uint64_t{3} << 40) - 1).value, 1.03, 0.01);
  EXPECT_PRED3(is_within, sketch.at_rank(std::uint64_t{3} << 40).value, 100, 0.01);
}

TEST(DDSketch, IsSparseWhileSmallAndDenseWhenNot) {
  EXPECT_EQ(packed(sketch_of(Values{stale_marker()})), "");
  const DDSketch scattered = sketch_of(Values{-1e300, 0, 1e-300, 1e300});
  EXPECT_LE(packed(scattered).size(), 20);
  EXPECT_LE(scattered.memory_bytes(), 1500);
  Random random(3);
  // A factor of 1,000 spans about 360 buckets at 1%.
  EXPECT_LE(packed(sketch_of(draw(kShapes[0], 5000, 0.01, random))).size(), 450);
}

TEST(DDSketch, DamagedBytesAreRefusedOrStillReadable) {
  Random random(4);
  int refused = 0;
  for (const Shape& shape : kShapes) {
    const std::string bytes = packed(sketch_of(draw(shape, 200, 0.01, random)));
    for (int round = 0; round < 300; ++round) {
      std::string damaged = bytes;
      damaged[random() % bytes.size()] = static_cast<char>(random());
      if (round % 3 == 0) damaged.resize(1 + random() % bytes.size());
      DDSketch sketch(0.01);
      if (!sketch.check_packed(damaged).ok()) {
        ++refused;
        continue;
      }
      sketch.add_packed(damaged);
      ASSERT_GT(sketch.count(), 0);
      const Estimate top = sketch.at_rank(sketch.count() - 1);
      ASSERT_PRED3(encloses, top.low, top.value, top.high);
    }
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace sketchcar
