#pragma once

#include <cstdint>
#include <span>

#include "promql/model/matrix.h"
#include "promql/parser/ast.h"

namespace sketchcar {

/// One group of a grouping, as a source that remembers the groups of its series knows it.
struct KnownGroup {
  Labels labels;
  std::uint32_t number = 0;  ///< Distinct among the groups of one read, and small enough to index by.
};

/// Takes rows whose groups are known already, which spares an aggregation reading each series' labels.
class GroupSink {
 public:
  virtual ~GroupSink() = default;

  virtual const Grouping& grouping() const = 0;
  virtual void accept_in(const KnownGroup& group, const Row& row) = 0;
};

}  // namespace sketchcar
