#pragma once

#include <array>

#include "promql/functions/native/workspace.h"

namespace sketchcar {

/// One number that is read from a histogram.
struct Readout {
  double value;
  /// Prometheus's could be far from it, by the order of its additions or by the empty buckets that it lists.
  bool is_in_doubt = false;
};

/// A histogram_ function of one native histogram, and of the scalars that come before it in the call.
using ReadoutFunction = Readout (*)(const Histogram& histogram, std::array<double, 2> scalars,
                                    HistogramWorkspace& workspace);

/// Null for any other function.
ReadoutFunction find_readout(std::string_view name);

}  // namespace sketchcar
