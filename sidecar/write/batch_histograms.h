#pragma once

#include "precompute/write_batch.h"
#include "sidecar/http/request_memory.h"

namespace sketchcar {

/// Adds the Histogram in `message` to the series that will be the next entry of `batch`, or notes its fault.
/// `keeps_bounds` is whether the protocol is sure to carry custom ones. Throws as wire_format.h says.
void add_histogram(std::string_view message, bool keeps_bounds, WriteBatch& batch, MemoryLease& memory);

}  // namespace sketchcar
