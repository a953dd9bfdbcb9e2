// stddev and stdvar, exactly. A cell is three doubles.

#include <cmath>

#include "precompute/global/summaries/families.h"
#include "precompute/sketches/packing.h"
#include "promql/functions/rows.h"
#include "promql/parser/inspect.h"

namespace sketchcar {
namespace {

/// Merged as Chan, Golub and LeVeque (1979) show, of which one value at a time is Welford's method.
struct Moments {
  double count = 0;
  double mean = 0;
  double squared_deviations = 0;

  void add(const Moments& other) {
    const double gap = other.mean - mean;
    const double share = other.count / (count + other.count);
    squared_deviations += other.squared_deviations + gap * (gap * (count * share));
    mean += gap * share;
    count += other.count;
  }
};

bool pays(const SummaryInput& input) { return rows_per_group(input) >= 8; }

Result<Piece> summarise(const SummaryInput& input) {
  return pack_groups(input, [&](std::span<const std::size_t> rows, std::size_t step, std::string& out) {
    Moments moments;
    for (const std::size_t row : rows) moments.add({1, input.rows.row(row).values[step]});
    append_raw(out, moments);
    return Status();
  });
}

Result<Matrix> merge(const SummaryMerge& merge) {
  return merge_groups(merge, [&](std::span<const std::string_view> cells) -> Result<Estimate> {
    Moments all;
    for (const std::string_view cell : cells) {
      ByteReader in(cell);
      all.add(read_raw<Moments>(in));
    }
    // Versions differ on values that are not finite, and the rounding of the means shows in a tiny spread.
    constexpr double kLeastSpread = 1e-5;
    const double variance = all.squared_deviations / all.count;
    if (!std::isfinite(variance + all.mean) ||
        (variance != 0 && std::sqrt(variance) < kLeastSpread * std::abs(all.mean)))
      return uncertified("a variance");
    const double value = aggregates_with(merge.expr, AggregateOp::kStddev) ? std::sqrt(variance) : variance;
    return Estimate{value, value, value};
  });
}

}  // namespace

const Summary kMoments{operand_of_aggregation, pays, summarise, merge};

}  // namespace sketchcar
