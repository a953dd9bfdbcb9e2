#include "precompute/tables/row_index.h"

#include <absl/container/flat_hash_map.h>

namespace sketchcar {

struct RowIndex::Map {
  absl::flat_hash_map<Labels, std::size_t> rows;
};

RowIndex::RowIndex() : map_(std::make_unique<Map>()) {}
RowIndex::RowIndex(RowIndex&&) noexcept = default;
RowIndex& RowIndex::operator=(RowIndex&&) noexcept = default;
RowIndex::~RowIndex() = default;

std::optional<std::size_t> RowIndex::find(const Labels& labels) const {
  const auto found = map_->rows.find(labels);
  return found != map_->rows.end() ? std::optional(found->second) : std::nullopt;
}

std::size_t RowIndex::find_or_add(const Labels& labels) {
  const auto [found, is_new] = map_->rows.try_emplace(labels, labels_.size());
  if (is_new) {
    labels_.push_back(labels);
    // The vector and the map are on average two thirds full.
    bytes_ += labels.memory_bytes() + 3 * (2 * sizeof(Labels) + sizeof(std::size_t)) / 2;
  }
  return found->second;
}

}  // namespace sketchcar
