#pragma once

#include <span>
#include <vector>

#include "promql/functions/aggregate/families.h"

namespace sketchcar {

/// What one group of one aggregation has seen so far: a few columns, each with an entry for every step.
using GroupState = ValueColumn;

/// How far apart the columns lie, so that each is as well aligned as the first.
constexpr std::size_t column_stride(std::size_t steps) { return steps < 64 ? steps : (steps + 7) / 8 * 8; }

/// How one operator reduces a group's rows to one.
struct Accumulator {
  std::size_t columns = 0;  ///< Of a new group's state.
  double initial = 0;       ///< Of each entry there.
  void (*add)(std::span<const double> values, GroupState& state) = nullptr;
  /// `out` is absent throughout to begin with.
  void (*read)(const GroupState& state, const Aggregation& aggregation, std::span<double> out) = nullptr;
  /// Adds the state of other rows. Null where the order of the rows matters, or nothing would be saved.
  void (*merge)(const GroupState& other, GroupState& state) = nullptr;
  bool ignores_values = false;
};

/// Requires an operator that gives one value for each group.
Accumulator accumulator_for(AggregateOp op, const Dialect& dialect);

}  // namespace sketchcar
