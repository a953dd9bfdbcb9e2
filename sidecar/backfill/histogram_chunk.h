#pragma once

#include <absl/functional/function_ref.h>

#include "sidecar/write/sent_histogram.h"

namespace sketchcar {

/// Gives `take` each sample of one of Prometheus's chunks of histograms, with whole counts or with floats.
/// Safe on any bytes: fails with kCorrupt, perhaps after giving some.
Status decode_histogram_chunk(std::string_view chunk, bool has_whole_counts,
                              absl::FunctionRef<Status(const SentHistogram&)> take);

}  // namespace sketchcar
