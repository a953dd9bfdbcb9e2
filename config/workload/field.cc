#include "config/workload/field.h"

#include <algorithm>

#include "config/values.h"

namespace sketchcar {

Field Field::operator[](std::string_view key) const {
  if (!is_map()) return {};
  if (const YamlNode::Child* exact = node_->find(key)) return Field(*exact);
  for (const YamlNode::Child& child : node_->children) {
    if (equals_ignoring_case(child.key, key)) return Field(child);
  }
  return {};
}

std::vector<Field> Field::children() const {
  std::vector<Field> fields;
  if (node_ == nullptr) return fields;
  fields.reserve(node_->children.size());
  for (const YamlNode::Child& child : node_->children) fields.push_back(Field(child));
  return fields;
}

std::string Field::text() const { return is_text() ? std::string(without_blanks(node_->text)) : ""; }

std::int64_t Field::count_or(std::int64_t otherwise) const {
  constexpr std::size_t kLargestCount = 1'000'000;
  const Result<std::size_t> count = as_count(text());
  return count.ok() ? static_cast<std::int64_t>(std::min(*count, kLargestCount)) : otherwise;
}

bool Field::says(std::string_view word) const { return equals_ignoring_case(text(), word); }

}  // namespace sketchcar
