#pragma once

#include <cstdint>
#include <string_view>

namespace sketchcar {

/// The Castagnoli checksum, by the processor's own instruction where it has one.
std::uint32_t crc32c(std::string_view bytes);

}  // namespace sketchcar
