#pragma once

#include "promql/model/result.h"
#include "sidecar/http/message.h"
#include "sidecar/write/decompressor.h"

namespace sketchcar {

enum class WriteVersion { kV1, kV2 };

// These read a write request's headers, and fail with kUnsupported. As in Prometheus, a missing header
// means version 1.0 or snappy.
Result<WriteVersion> write_version_of(const Headers& headers);
Result<Compression> compression_of(const Headers& headers);

}  // namespace sketchcar
