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

std::optional<Estimate> CountMin::estimate(const View& sketch, std::uint64_t key) const {
  const Totals& seen = sketch.totals();
  double least = std::numeric_limits<double>::infinity();
  for (std::uint32_t row = 0; row < depth(); ++row) {
    least = std::min(least, sketch.counter(place(sketch.seed(), key, row).index));
  }
  if (seen.refused != 0 || seen.keys < 1 || seen.norm < 0 || least < 0) return std::nullopt;
  const double epsilon = std::numbers::e / width();
  // A row then holds another key with no more than the chance, 1 / e, that the general bound allows it.
  if (seen.keys * epsilon <= 1) return Estimate{least, least, least};
  // Solves least - truth <= epsilon * (norm - truth).
  return Estimate{least, std::clamp((least - epsilon * seen.norm) / (1 - epsilon), 0.0, least), least};
}

}  // namespace sketchcar
