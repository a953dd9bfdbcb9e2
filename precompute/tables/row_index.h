#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "promql/model/labels.h"

namespace sketchcar {

/// Numbers label sets from zero, in the order in which they are first seen.
class RowIndex {
 public:
  RowIndex();
  RowIndex(RowIndex&&) noexcept;
  RowIndex& operator=(RowIndex&&) noexcept;
  ~RowIndex();

  std::size_t find_or_add(const Labels& labels);
  std::optional<std::size_t> find(const Labels& labels) const;
  std::size_t size() const { return labels_.size(); }
  const Labels& labels(std::size_t row) const { return labels_[row]; }
  std::size_t memory_bytes() const { return bytes_; }

 private:
  struct Map;
  std::unique_ptr<Map> map_;
  std::vector<Labels> labels_;
  std::size_t bytes_ = 0;
};

}  // namespace sketchcar
