#pragma once

#include <string>
#include <string_view>

#include "config/document.h"

namespace sketchcar {

/// The one value in `text`, which may have comments. The last of a repeated key counts, and is noted.
ForeignFile parse_json(const std::string& text, std::string_view file_name);

/// If `text` starts with a bracket, writes out each character that it escapes as two surrogates, which the
/// YAML parser refuses. That parser is left with what is nearly JSON, such as a list that ends in a comma.
std::string with_surrogates_joined(std::string_view text);

/// Whether `text` starts with a bracket, and has a double quote before any word.
bool looks_like_json(std::string_view text);

}  // namespace sketchcar
