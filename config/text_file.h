#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "promql/model/result.h"

namespace sketchcar {

constexpr std::size_t kMaxFileBytes = std::size_t{64} << 20;

/// A kInvalidConfig error that reads "file:line: problem".
Error error_at(std::string_view file_name, int line, std::string_view problem);

/// The bytes of a file or pipe of at most kMaxFileBytes.
Result<std::string> read_file(const std::string& path);

/// Turns UTF-8, -16 or -32, with or without a byte order mark and with any line ends, into UTF-8 with LF.
Result<std::string> decode_text(std::string_view bytes, std::string_view file_name);

}  // namespace sketchcar
