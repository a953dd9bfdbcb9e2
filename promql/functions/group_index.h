#pragma once

#include <memory>
#include <optional>

#include "promql/parser/ast.h"

namespace sketchcar {

/// The labels of the group to which a series belongs.
Labels group_labels(const Labels& labels, const Grouping& grouping);

/// Numbers the groups of a `by`, `without`, `on` or `ignoring` from 0, in order of first appearance.
/// Allocates only for a new group.
class GroupIndex {
 public:
  /// `without` ignores the metric name too, unless `splits_by_name`.
  explicit GroupIndex(Grouping grouping, bool splits_by_name = false);
  explicit GroupIndex(const VectorMatching& matching);
  ~GroupIndex();

  std::size_t size() const;
  std::size_t add(const Labels& labels);
  std::optional<std::size_t> find(const Labels& labels);

 private:
  struct Numbers;
  void write_key(const Labels& labels);
  void append_to_key(std::string_view text);

  Grouping grouping_;
  bool splits_by_name_;
  std::string key_;
  std::unique_ptr<Numbers> numbers_;
};

}  // namespace sketchcar
