#pragma once

#include <optional>

#include "config/text_file.h"
#include "sidecar/storage/data_folder.h"
#include "sidecar/support/json.h"

namespace sketchcar {

/// A small file in the data folder that holds one JSON object, with the version of its format.
struct JsonFile {
  /// Nothing if it is missing. If it cannot be read, or `is_sound` refuses it, it is also set aside.
  template <typename T>
  std::optional<T> load(const DataFolder& folder, bool (*is_sound)(const T&)) const {
    if (!folder.has(name)) return std::nullopt;
    const Result<std::string> bytes = read_file(folder.path_of(name));
    std::string fault = bytes.ok() ? "a value in it is out of range" : bytes.error().message;
    try {
      if (bytes.ok()) {
        const Json json = Json::parse(*bytes);
        if (const int found = json.at("version"); found != version) {
          fault = fmt::format("its format is version {}, and not {}", found, version);
        } else if (T value = json.get<T>(); is_sound(value)) {
          return value;
        }
      }
    } catch (const Json::exception& error) {
      fault = error.what();
    }
    folder.set_aside(name, fault);
    return std::nullopt;
  }

  Status save(const DataFolder& folder, Json object) const {
    object["version"] = version;
    return write_atomically(folder.path_of(name), dump(object) + '\n');
  }

  std::string_view name;
  int version;
};

}  // namespace sketchcar
