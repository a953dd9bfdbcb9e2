#pragma once

#include <string_view>

#include "promql/model/result.h"
#include "promql/model/sample.h"

namespace sketchcar {

/// Appends the samples of one of Prometheus's XOR chunks (Gorilla; Pelkonen and others, 2015), without
/// checking their order. Safe on any bytes: fails with kCorrupt, and then appends nothing.
Status decode_xor_chunk(std::string_view chunk, SampleBuffer& out);

}  // namespace sketchcar
