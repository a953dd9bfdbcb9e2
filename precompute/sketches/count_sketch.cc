#include "precompute/sketches/count_sketch.h"

#include <algorithm>
#include <cmath>

#include "precompute/sketches/bounds.h"

namespace sketchcar {

CountSketch::CountSketch(const SketchParams& params)
    : FrequencySketch(params), epsilon_(local_error(params)->epsilon) {}

void CountSketch::add(std::span<const WeightedKey> batch) {
  totals().keys += static_cast<double>(batch.size());
  double largest = 0;
  for (const auto& [key, weight] : batch) {
    if (!(std::abs(weight) <= kMostWeight)) [[unlikely]] {
      ++totals().refused;
      continue;
    }
    largest = std::max(largest, std::abs(weight));
    for (std::uint32_t row = 0; row < depth(); ++row) {
      const auto [index, sign] = place(seed(), key, row);
      add_to(index, sign * weight);
    }
  }
  if (largest == 0) return;
  double squares = 0;  // In units of the largest, so that they neither overflow nor vanish.
  for (const auto& [key, weight] : batch) {
    if (std::abs(weight) <= largest) squares += (weight / largest) * (weight / largest);
  }
  totals().norm += largest * std::sqrt(squares);
}

double CountSketch::median(const View& sketch, std::uint64_t key) const {
  std::array<double, kMostDepth> rows{};
  for (std::uint32_t row = 0; row < depth(); ++row) {
    const auto [index, sign] = place(sketch.seed(), key, row);
    rows[row] = sign * sketch.counter(index) + 0.0;  // Adding zero turns -0 into 0.
  }
  std::nth_element(rows.begin(), rows.begin() + depth() / 2, rows.begin() + depth());
  return rows[depth() / 2];
}

std::optional<Estimate> CountSketch::estimate(const View& sketch, std::uint64_t key) const {
  const Totals& seen = sketch.totals();
  if (seen.refused != 0 || seen.keys < 1 || seen.norm < 0) return std::nullopt;
  const double value = median(sketch, key);
  // A row then holds another key with no more than the chance that the general bound allows it.
  if (seen.keys * epsilon_ * epsilon_ <= 1 || seen.norm == 0) return Estimate{value, value, value};
  // Solves (value - truth)^2 <= epsilon^2 * (norm^2 - truth^2), in units of the norm.
  const double share = value / seen.norm;
  const double stretch = 1 + epsilon_ * epsilon_;
  if (share * share > stretch) return std::nullopt;
  const double reach = epsilon_ * std::sqrt(stretch - share * share);
  const double low = seen.norm * (share - reach) / stretch;
  const double high = seen.norm * (share + reach) / stretch;
  return Estimate{std::clamp(value, low, high), low, high};
}

}  // namespace sketchcar
