#pragma once

#include <cstddef>

#include "precompute/series/series.h"

namespace sketchcar {

/// How many series' cache misses are worth overlapping.
constexpr std::size_t kSeriesPerRun = 32;

/// Brings a run of series into the cache. Each stage follows pointers that the one before has fetched, so it
/// starts for the whole run before the next begins. `prefetch_data` is the last, and takes a series.
template <typename SeriesPointers, typename PrefetchData>
void prefetch_run(const SeriesPointers& run, const PrefetchData& prefetch_data) {
  for (const Series* series : run) series->prefetch();
  for (const Series* series : run) series->prefetch_directories();
  for (const Series* series : run) prefetch_data(*series);
}

}  // namespace sketchcar
