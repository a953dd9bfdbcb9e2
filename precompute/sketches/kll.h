#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "promql/model/matrix.h"
#include "promql/model/result.h"

namespace sketchcar {

/// Quantiles from a weighted sample of the inputs (KLL; Karnin, Lang and Liberty, 2016).
///
/// Error:   quantile(phi) lies between the true quantiles at phi - doubt().rank and phi + doubt().rank,
///          except with chance doubt().delta. That is at most 2.296 / k^0.9723 with chance 0.01, a fit to
///          measurements. Up to k inputs it is exact. Nothing bounds the error in the value.
/// Lapses:  after a NaN or an infinity, which no nearby rank can stand for. quantile() then fails.
/// Merge:   with equal k, keeps the same bound. It cannot subtract.
/// Memory:  8 bytes for each of about 3k values at most.
/// Packed:  varints of the inputs that were not finite, the most that any rank can be off, and the number of
///          levels. Then for each level, from weight 1 up, a varint count and that many f64 in ascending
///          order.
/// Threads: one owner at a time.
class KllSketch {
 public:
  KllSketch(std::uint32_t k, std::uint64_t seed);  // Requires k from kLeastKllK to kMostKllK.

  bool empty() const { return count_ == 0 && not_finite_ == 0; }

  /// Skips stale markers, which also stand for absent values.
  void add(double value);
  /// Empties it, keeping its memory. Sketches of the same values need different seeds if they are to be
  /// merged.
  void restart(std::uint64_t seed);

  /// Appends the packed form to `out`: nothing at all for an empty sketch.
  void pack(std::string& out);
  /// Requires the output of one pack() with the same k.
  void add_packed(std::string_view packed);
  /// For bytes from outside the process: fails with kCorrupt unless add_packed() can take them.
  Status check_packed(std::string_view packed) const;

  /// PromQL's quantile, interpolated between two ranks. Requires !empty().
  Result<double> quantile(double phi);
  Doubt doubt() const;

 private:
  static constexpr std::size_t kMostLevels = 40;

  struct Weighted {
    double value;
    std::uint64_t weight;
  };

  std::size_t capacity_of(std::size_t level) const { return capacities_[height_ - 1 - level]; }
  void grow_to(std::size_t height);
  void sort_inputs();
  void merge_into(std::size_t level, std::span<const double> sorted);
  void compact_until_it_fits();
  void compact(std::size_t level);
  void rank_all();

  double nominal_rank_error_;
  std::vector<std::size_t> capacities_;      // By distance from the top level.
  std::vector<std::vector<double>> levels_;  // Level h has weight 2^h. All but the first are sorted.
  std::size_t height_ = 0;
  std::size_t held_ = 0;
  std::size_t capacity_ = 0;
  std::uint64_t count_ = 0;
  std::uint64_t not_finite_ = 0;
  std::uint64_t most_displaced_ = 0;  // The weights of all compactions so far, which no rank's error exceeds.
  std::uint64_t coins_ = 0;
  std::vector<double> moving_;
  std::vector<Weighted> ranked_;
};

}  // namespace sketchcar
