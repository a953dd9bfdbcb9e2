#pragma once

#include <nlohmann/json.hpp>
#include <string>

// For the sources that write reports. The library is slow to compile, so only headers for such sources
// include this.

namespace sketchcar {

using Json = nlohmann::json;

inline Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

/// Reports quote queries and labels, so bytes that are not UTF-8 are replaced and never an error.
inline std::string dump(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace sketchcar
