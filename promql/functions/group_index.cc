#include "promql/functions/group_index.h"

#include <absl/container/flat_hash_map.h>

namespace sketchcar {

Labels group_labels(const Labels& labels, const Grouping& grouping) {
  if (!grouping.without) return labels.keeping(grouping.labels);
  return grouping.labels.empty() ? labels.without_name() : labels.without_name().dropping(grouping.labels);
}

struct GroupIndex::Numbers {
  absl::flat_hash_map<std::string, std::size_t> by_key;
};

GroupIndex::GroupIndex(Grouping grouping, bool splits_by_name)
    : grouping_(std::move(grouping)),
      splits_by_name_(splits_by_name),
      numbers_(std::make_unique<Numbers>()) {}

GroupIndex::GroupIndex(const VectorMatching& matching)
    : GroupIndex(Grouping{.without = !matching.on, .labels = matching.labels}) {}

GroupIndex::~GroupIndex() = default;

std::size_t GroupIndex::size() const { return numbers_->by_key.size(); }

std::size_t GroupIndex::add(const Labels& labels) {
  write_key(labels);
  return numbers_->by_key.try_emplace(key_, size()).first->second;
}

std::optional<std::size_t> GroupIndex::find(const Labels& labels) {
  write_key(labels);
  const auto found = numbers_->by_key.find(key_);
  return found == numbers_->by_key.end() ? std::nullopt : std::optional(found->second);
}

void GroupIndex::write_key(const Labels& labels) {
  const std::vector<std::string>& listed = grouping_.labels;
  key_.clear();
  if (!grouping_.without) {
    // A missing label takes no room, or a long list of them would be paid for in every group.
    for (std::uint32_t at = 0; at < listed.size(); ++at) {
      const std::string_view value = labels.get(listed[at]);
      if (value.empty()) continue;
      key_.append(reinterpret_cast<const char*>(&at), sizeof at);
      append_to_key(value);
    }
    return;
  }
  if (splits_by_name_) append_to_key(labels.metric_name());
  for (const Label label : labels) {
    if (std::find(listed.begin(), listed.end(), label.name) != listed.end()) continue;
    append_to_key(label.name);
    append_to_key(label.value);
  }
}

void GroupIndex::append_to_key(std::string_view text) {
  const auto size = static_cast<std::uint32_t>(text.size());
  key_.append(reinterpret_cast<const char*>(&size), sizeof size).append(text);
}

}  // namespace sketchcar
