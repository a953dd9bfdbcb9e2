#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "promql/model/result.h"

namespace sketchcar {

/// A YAML or JSON value, with aliases and merge keys resolved. Aliases share nodes, and form no cycle.
struct YamlNode {
  enum class Kind { kNull, kText, kList, kMap };

  struct Child {
    std::string key;  ///< Distinct in a map, and empty in a list.
    int line = 1;
    std::shared_ptr<const YamlNode> value;
  };

  Kind kind = Kind::kNull;
  int line = 1;
  std::string text;  ///< Numbers stay as they were written: 3.10 is not 3.1.
  std::vector<Child> children;

  const Child* find(std::string_view key) const;
};

/// The documents in a file, less the empty ones. Takes whatever decode_text() does, and refuses repeated
/// keys.
Result<std::vector<std::shared_ptr<const YamlNode>>> parse_documents(std::string_view bytes,
                                                                     std::string_view file_name);

}  // namespace sketchcar
