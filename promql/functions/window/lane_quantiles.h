#pragma once

#include <vector>

#include "promql/functions/statistics.h"
#include "promql/functions/window/lanes.h"

namespace sketchcar {

/// The quantiles of kLanes small sets of values, which are sorted side by side with no branch. Meant to be
/// reused.
class LaneQuantiles {
 public:
  /// For larger sets, selection in each is quicker.
  static constexpr std::size_t kMostValues = 160;

  void clear();
  /// Adds to each set the value in its lane, unless that is absent. Lanes past the end get none.
  void add(std::span<const double> values);
  /// As quantile_by_selection() of each of the first sets, or absent for one that is empty.
  void read(std::span<const double> phis, std::span<double> out, LeftOut left_out = {});

 private:
  struct alignas(64) Layer {
    Lanes<> values;
  };

  std::vector<Layer> layers_;
  Lanes<> counts_{};
  Lanes<> nans_{};
};

}  // namespace sketchcar
