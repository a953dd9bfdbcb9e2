#include "promql/functions/aggregate/row_quantiles.h"

#include <cmath>

#include "promql/functions/rows.h"
#include "promql/functions/window/lane_quantiles.h"
#include "promql/model/cpu_dispatch.h"

namespace sketchcar {
namespace {

using Rows = std::vector<const double*>;

/// Holds the values of one row over a run of steps. It is unbounded where any is NaN or absent.
struct Band {
  double low;
  double high;
};

SKETCHCAR_CPU_CLONES Band band_of(const double* values) {
  std::array<double, 8> lows;
  std::array<double, 8> highs;
  std::array<double, 8> nans{};
  lows.fill(kInfiniteValue);
  highs.fill(-kInfiniteValue);
  for (std::size_t first = 0; first < kLanes; first += lows.size()) {
#pragma GCC unroll 1
    for (std::size_t i = 0; i < lows.size(); ++i) {
      const double value = values[first + i];
      lows[i] = value < lows[i] ? value : lows[i];
      highs[i] = value > highs[i] ? value : highs[i];
      nans[i] += std::isnan(value) ? 1 : 0;
    }
  }
  if (std::ranges::max(nans) > 0) return {-kInfiniteValue, kInfiniteValue};
  return {std::ranges::min(lows), std::ranges::max(highs)};
}

/// Series mostly keep to their own levels, so that few of them can be the quantile within a run of kLanes
/// steps. Drops the others. Requires a phi in [0, 1].
LeftOut keep_contenders(Rows& rows, double phi) {
  std::vector<Band> bands;
  bands.reserve(rows.size());
  std::erase_if(rows, [](const double* row) { return !has_values({row, kLanes}); });
  for (const double* row : rows) bands.push_back(band_of(row));
  const auto is_bounded = [](Band band) { return band.low > -kInfiniteValue || band.high < kInfiniteValue; };
  const auto always_present = static_cast<std::size_t>(std::ranges::count_if(bands, is_bounded));
  if (always_present == 0) return {};

  std::vector<double> ends(bands.size());
  const auto at_rank = [&](double Band::* end, std::size_t rank) {
    std::ranges::transform(bands, ends.begin(), end);
    select_rank(ends, rank);
    return ends[rank];
  };
  const double floor = at_rank(&Band::low, QuantileRanks(phi, always_present).lower);
  const double ceiling = at_rank(&Band::high, QuantileRanks(phi, bands.size()).upper);
  LeftOut left_out;
  std::size_t kept = 0;
  for (std::size_t i = 0; i < bands.size(); ++i) {
    rows[kept] = rows[i];
    ++(bands[i].high < floor ? left_out.below : bands[i].low > ceiling ? left_out.above : kept);
  }
  rows.resize(kept);
  return left_out;
}

void select_each(const Rows& rows, LeftOut left_out, std::span<const double> phis, std::span<double> out) {
  constexpr std::size_t kBlock = 8;  // Steps gathered in one pass over the rows: a cache line of each.
  std::vector<double> gathered(std::min(kBlock, out.size()) * rows.size());
  for (std::size_t first = 0; first < out.size(); first += kBlock) {
    const std::size_t width = std::min(kBlock, out.size() - first);
    std::array<std::size_t, kBlock> sizes{};
    for (const double* row : rows) {
      for (std::size_t i = 0; i < width; ++i) {
        gathered[i * rows.size() + sizes[i]] = row[first + i];
        sizes[i] += is_absent(row[first + i]) ? 0 : 1;
      }
    }
    for (std::size_t i = 0; i < width; ++i) {
      out[first + i] = sizes[i] == 0
                           ? absent_value()
                           : quantile_by_selection(std::span(gathered).subspan(i * rows.size(), sizes[i]),
                                                   phis[first + i], left_out);
    }
  }
}

}  // namespace

void find_row_quantiles(std::span<const double> rows, std::span<const double> phis, std::span<double> out) {
  const std::size_t width = std::min(kLanes, out.size());
  LaneQuantiles quantiles;
  Rows run;
  for (std::size_t next = 0; next < out.size(); next += width) {
    const std::size_t first = std::min(next, out.size() - width);  // The last run may overlap the one before.
    const std::span<const double> run_phis = phis.subspan(first, width);
    run.clear();
    for (std::size_t at = first; at < rows.size(); at += out.size()) run.push_back(&rows[at]);
    const bool has_one_phi = !quantile_out_of_range(run_phis[0]) &&
                             std::ranges::all_of(run_phis, [&](double phi) { return phi == run_phis[0]; });
    const LeftOut left_out = width == kLanes && has_one_phi ? keep_contenders(run, run_phis[0]) : LeftOut();
    if (width < kLanes / 2 || run.size() > LaneQuantiles::kMostValues) {
      select_each(run, left_out, run_phis, out.subspan(first, width));
      continue;
    }
    quantiles.clear();
    for (const double* row : run) quantiles.add({row, width});
    quantiles.read(run_phis, out.subspan(first, width), left_out);
  }
}

}  // namespace sketchcar
