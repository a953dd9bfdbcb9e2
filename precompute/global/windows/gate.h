#pragma once

#include "precompute/global/windows/cell.h"

namespace sketchcar {

/// Whether a cell of an open window has moved so far from the hub's copy that it must be sent.
///
/// While it has not, the hub relies on these, where "near" means by less than epsilon of the present value:
///
///   every row      Its flags and first sample are the same, it is empty in both or neither,
///                  and nothing that only grows has shrunk.
///   sum, count     Both are near.
///   min, max       Both are near.
///   counter        Its increase is near, its count too unless that is zero, and it has not been reset. One
///                  with a negative or non-finite sample is not gated at all.
///   DDSketch       The count is near.
bool must_send(const Cell& copy, const Cell& now, const PartPlan& stream, double epsilon);

/// The values that are near `copy` in that sense.
struct Reach {
  Reach(double copy, double epsilon)
      : low(copy / (copy >= 0 ? 1 + epsilon : 1 - epsilon)),
        high(copy / (copy >= 0 ? 1 - epsilon : 1 + epsilon)) {}
  double low;
  double high;
};

/// The most by which a count can have grown and still be near.
std::uint64_t most_unsent(std::uint64_t count, double epsilon);

/// Whether a row of a stream is gated at all; the edge and the hub must agree on it.
bool is_gated(const Pane& pane, const PartPlan& stream);

}  // namespace sketchcar
