#include "precompute/sketches/count_min.h"

#include <algorithm>
#include <numbers>

namespace sketchcar {

void CountMin::add(std::span<const WeightedKey> batch) {
  totals().keys += static_cast<double>(batch.size());
  for (const auto& [key, weight] : batch) {
    if (!(weight >= 0 && weight <= kMostWeight)) [[unlikely]] {
      ++totals().refused;
      continue;
    }
    totals().norm += weight;
    for (std::uint32_t row = 0; row < depth(); ++row) add_to(place(seed(), key, row).index, weight);
  }
}

double CountMin::least_counter(const View& sketch, std::uint64_t key) const {
  double least = std::numeric_limits<double>::infinity();
  for (std::uint32_t row = 0; row < depth(); ++row) {
    least = std::min(least, sketch.counter(place(sketch.seed(), key, row).index));
  }
  return least;
}

void CountMin::coarsen(int bits) {
  const std::uint64_t dropped = (std::uint64_t{1} << (std::numeric_limits<double>::digits - 1 - bits)) - 1;
  for (double& counter : counters())
    counter = std::bit_cast<double>((std::bit_cast<std::uint64_t>(counter) + dropped) & ~dropped);
}

std::optional<Estimate> CountMin::estimate(const View& sketch, std::uint64_t key) const {
  const Totals& seen = sketch.totals();
  const double least = least_counter(sketch, key);
  if (seen.refused != 0 || seen.keys < 1 || seen.norm < 0 || least < 0) return std::nullopt;
  const double epsilon = std::numbers::e / width();
  // A row then holds another key with no more than the chance, 1 / e, that the general bound allows it.
  if (seen.keys * epsilon <= 1) return Estimate{least, least, least};
  // Solves least - truth <= epsilon * (norm - truth).
  const double by_norm = (least - epsilon * seen.norm) / (1 - epsilon);
  // What a key meets in a row is a counter drawn at random, so the counters show how much that is.
  const double by_counters = least - sketch.noise(width(), 1 / std::numbers::e);
  return Estimate{least, std::clamp(std::max(by_norm, by_counters), 0.0, least), least};
}

}  // namespace sketchcar
