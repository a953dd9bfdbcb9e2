#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "promql/model/result.h"

namespace sketchcar {

inline bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1F\x8B"); }

/// Fails with kTooLarge past `most_bytes`, and with kCorrupt and the cause if `packed` is damaged or cut
/// short.
Result<std::string> gunzip(std::string_view packed, std::size_t most_bytes);

}  // namespace sketchcar
