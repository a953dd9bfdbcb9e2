#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "config/document.h"

namespace sketchcar {

/// A place in a document that another program defines, which may be absent. Keys match in any letter case,
/// and a value of the wrong kind reads as empty. The document must outlive it.
class Field {
 public:
  Field() = default;
  explicit Field(const YamlNode& node) : node_(&node), line_(node.line) {}

  explicit operator bool() const { return node_ != nullptr && node_->kind != YamlNode::Kind::kNull; }
  bool is_text() const { return is(YamlNode::Kind::kText); }
  bool is_list() const { return is(YamlNode::Kind::kList); }
  bool is_map() const { return is(YamlNode::Kind::kMap); }

  Field operator[](std::string_view key) const;
  /// This if it is present, and else `other`.
  Field otherwise(const Field& other) const { return *this ? *this : other; }
  /// The items of a list, or the values of a map.
  std::vector<Field> children() const;

  std::string text() const;  // Without blanks around it.
  std::string_view whole_text() const { return is_text() ? node_->text : std::string_view(); }
  bool says(std::string_view word) const;
  /// A whole number from one to a million, to which larger ones are cut.
  std::int64_t count_or(std::int64_t otherwise) const;
  bool is_true() const { return says("true") || says("yes") || says("1"); }
  std::string_view key() const { return key_; }
  int line() const { return line_; }

 private:
  explicit Field(const YamlNode::Child& child)
      : node_(child.value.get()), key_(child.key), line_(child.line) {}
  bool is(YamlNode::Kind kind) const { return node_ != nullptr && node_->kind == kind; }

  const YamlNode* node_ = nullptr;
  std::string_view key_;
  int line_ = 1;
};

}  // namespace sketchcar
