#pragma once

#include <string>
#include <string_view>

#include "promql/model/result.h"

namespace sketchcar {

/// Reads the quoted or raw string that starts `text` into `value`, and returns its size with the quotes.
Result<std::size_t> read_string_literal(std::string_view text, std::string& value);

/// A double-quoted literal that every version of Prometheus reads back as `value`, whatever its bytes.
std::string quote(std::string_view value);

}  // namespace sketchcar
