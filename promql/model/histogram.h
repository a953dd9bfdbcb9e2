#pragma once

#include <cstdint>
#include <vector>

namespace sketchcar {

/// The counts of a run of neighbouring buckets. Those outside it are empty.
struct Buckets {
  int end() const { return first + static_cast<int>(counts.size()); }
  double at(int index) const { return index >= first && index < end() ? counts[index - first] : 0; }
  bool has_any() const;
  /// Makes the run reach from `from` up to `to`, at least.
  void cover(int from, int to);

  int first = 0;
  std::vector<double> counts;
};

/// One sample of a native histogram.
struct Histogram {
  static constexpr int kCustomSchema = -53;
  static constexpr int kCoarsestSchema = -4;
  static constexpr int kFinestSchema = 8;

  bool is_custom() const { return schema == kCustomSchema; }
  /// Whether Prometheus's counts may differ from these in their last digits.
  bool is_rough() const { return terms > 2 && (is_gauge || is_scaled); }
  /// The end of bucket `index` that is further from zero, as a magnitude; or of a custom one, the upper end.
  double bound(int index) const;
  /// No sound sender has any, and a sum leaves them out of all its terms but the first.
  bool has_buckets_within_zero() const;
  std::size_t memory_bytes() const;

  void multiply(double factor);
  void divide(double divisor);
  /// Adds `sign` times `other`, at the coarser of their resolutions. Requires that both or neither are
  /// custom.
  void add(const Histogram& other, double sign = 1);
  /// Requires an exponential schema that is no coarser than `coarser`.
  void coarsen(int coarser);
  /// Keeps the custom bounds that are among `others`.
  void keep_bounds(const std::vector<double>& others);

  /// Whether a counter must have started again. Before 3.8, so it must have if its custom bounds differ.
  bool is_reset_since(const Histogram& previous) const;
  /// Leaves aside which of the empty buckets Prometheus lists.
  bool has_same_counts(const Histogram& other) const;

  int schema = 0;
  double zero_threshold = 0;
  double zero_count = 0;
  double count = 0;
  double sum = 0;
  Buckets positive;
  Buckets negative;
  std::vector<double> custom_bounds;
  bool is_gauge = false;

  // Prometheus's own result can turn on things that are not known here. These say where it may.
  /// Its copy lists no empty bucket. Which ones a stored sample lists depends on the rest of its chunk.
  bool is_compact = false;
  bool may_follow_reset = false;
  bool is_scaled = false;        ///< So its counts need not be whole. Nor need a gauge's.
  bool may_be_negative = false;  ///< Or not finite.
  std::uint32_t terms = 1;  ///< How many were added up. From three on, the order shows in the last digits.
};

}  // namespace sketchcar
