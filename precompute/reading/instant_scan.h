#pragma once

#include "precompute/reading/row_pipeline.h"

namespace sketchcar {

/// Whether scan_instants() takes `request` over so many series.
bool can_scan_instants(const SeriesRead& request, std::size_t series);

/// An instant selector's rows, one after another, for a few steps over many series: the open edge of a wide
/// panel. Where a series' uncompressed samples tell, it touches a cache line or two. `job`'s reader does the
/// rest, and must not fail. If the job is called off, the rows are not to be used.
std::vector<double> scan_instants(const RowJob& job, const Windows& windows);

}  // namespace sketchcar
