#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "promql/model/result.h"

namespace sketchcar {

/// An approximate value, and the interval in which the true one lies.
struct Estimate {
  double value = 0;
  double low = 0;
  double high = 0;
};

/// Quantiles from logarithmic buckets (DDSketch; Masson, Rim and Lee, 2019). This is the working form, quick
/// to add to and to read. What is stored is its packed form: sparse while small, a byte or so a bucket when
/// not.
///
/// Error:   the input at each rank is known within alpha * |x|; zero, NaN and the infinities exactly. This
///          bounds the value and involves no chance. quantile() interpolates between two ranks as PromQL
///          does, so its interval is wider than alpha, relatively, only where they differ in sign.
/// Merge:   with equal alpha, adds no error. Neither does taking back what was merged.
/// Threads: one owner at a time.
class DDSketch {
 public:
  explicit DDSketch(double alpha);  // Requires 1e-4 <= alpha < 1.

  double alpha() const;
  std::uint64_t count() const;

  /// Skips stale markers, which also stand for absent values.
  void add(double value);
  void add(std::span<const double> values);
  void remove(std::span<const double> values);  // Requires that they were added.
  void clear();                                 // Keeps its memory.

  /// Appends the packed form to `out`: nothing at all for an empty sketch.
  void pack(std::string& out) const;
  /// These require the output of one pack() with the same alpha.
  void add_packed(std::string_view packed);
  void remove_packed(std::string_view packed);
  /// For bytes from outside the process: fails with kCorrupt unless add_packed() can take them.
  Status check_packed(std::string_view packed) const;

  /// PromQL's quantile, with its rules for NaN, infinities and phi outside [0, 1]. Requires count() > 0.
  Estimate quantile(double phi) const;
  /// The input at zero-based `rank`, NaN sorting lowest. Requires rank < count().
  Estimate at_rank(std::uint64_t rank) const;
};

}  // namespace sketchcar
