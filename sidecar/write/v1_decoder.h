#pragma once

#include <string_view>
#include <vector>

#include "precompute/write_batch.h"
#include "sidecar/http/request_memory.h"
#include "sidecar/write/key_hasher.h"

namespace sketchcar {

/// Appends the series of a remote write 1.0 request to `batch`, whose views then point into `request`.
/// Labels are hashed, not read. Fails with kCorrupt, leaving part of the request in `batch`.
Status decode_v1_request(std::string_view request, const KeyHasher& hasher, WriteBatch& batch,
                         MemoryLease& memory);

/// Appends the labels of a TimeSeries, or of an entry's `encoded`. Fails with kCorrupt.
Status decode_v1_labels(std::string_view series, std::vector<Label>& labels,
                        MemoryLease& memory = MemoryLease::unlimited());

}  // namespace sketchcar
