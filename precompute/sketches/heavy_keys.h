#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "promql/model/matrix.h"
#include "promql/model/result.h"

namespace sketchcar {

/// The names of the largest keys, to go beside a sketch of their weights.
///
/// Error:   none. Keys are chosen by their true weights and never by estimates, which would favour the very
///          keys that the sketch gets wrong. So the sketch's chance of a miss adds up over the named keys
///          alone.
/// Packed:  `others` as f64, -Inf for none; a varint count of keys; and the labels of each.
struct HeavyKeys {
  std::vector<Labels> named;     ///< In ascending order.
  std::optional<double> others;  ///< No key that is not named weighs more. Empty where all are named.

  /// The `count` largest rows at one step. Rows that are NaN there are left out.
  static HeavyKeys largest(const Matrix& weights, std::size_t step, std::size_t count);
  /// Safe on any bytes: fails with kCorrupt unless they are the output of one pack().
  static Result<HeavyKeys> unpack(std::string_view packed);

  void pack(std::string& out) const;
};

}  // namespace sketchcar
