#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "promql/model/result.h"

namespace sketchcar {

/// A kInvalidConfig error that reads "file:line: problem".
Error error_at(std::string_view file_name, int line, std::string_view problem);

/// The bytes of a file or pipe of at most 64 MiB.
Result<std::string> read_file(const std::string& path);

/// Turns UTF-8 or UTF-16, with or without a byte order mark and with any line ends, into UTF-8 with LF.
Result<std::string> decode_text(std::string_view bytes, std::string_view file_name);

/// The character for which two UTF-16 units stand, if they are a surrogate pair.
std::optional<char32_t> join_surrogates(char32_t high, char32_t low);

bool looks_like_json(std::string_view text);

}  // namespace sketchcar
