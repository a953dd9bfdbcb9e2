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

using NodePointer = std::shared_ptr<const YamlNode>;

/// The documents in a file of ours, less the empty ones. Takes whatever decode_text() does, and refuses
/// repeated keys and unknown tags.
Result<std::vector<NodePointer>> parse_documents(std::string_view bytes, std::string_view file_name);

/// What a file of another program holds.
struct ForeignFile {
  std::vector<NodePointer> documents;  ///< Those before the fault, if there is one.
  std::vector<std::string> notes;      ///< Each names a value that is passed over.
  Status status;
  bool has_several = false;  ///< A line of --- follows its first document.
};

/// Reads as Prometheus and Grafana do: unknown tags mean nothing, and in JSON the last of a repeated key
/// counts.
ForeignFile parse_foreign_file(std::string_view bytes, std::string_view file_name);

/// Empty if `text` is not base64.
std::string from_base64(const std::string& text);

}  // namespace sketchcar
