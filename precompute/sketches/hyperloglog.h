#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "precompute/plan.h"
#include "precompute/sketches/ddsketch.h"

namespace sketchcar {

/// Counts distinct keys in m = 2^precision registers (HyperLogLog; Flajolet, Fusy, Gandouet and Meunier,
/// 2007), read with the estimator of Ertl, 2017, which needs no table of biases.
///
/// Error:   the true count lies in the interval of estimate(), except with chance params.delta. The standard
///          error is 1.04 / sqrt(m) of the count. Below m / 4 keys it keeps their 32-bit hashes instead, and
///          is off only by those that collide.
/// Merge:   with equal precision and seed, gives the sketch of the union. It cannot subtract.
/// Memory:  at most m bytes packed, and twice that at work.
/// Packed:  a byte 0 and the hashes as ascending u32, or a byte 1 and a byte for each register.
/// Threads: one owner at a time.
class HyperLogLog {
 public:
  explicit HyperLogLog(const SketchParams& params);  // Requires local_error(params).

  bool empty() const { return hashes_.empty() && registers_.empty(); }

  void add(std::uint64_t key);
  /// Empties it, keeping its memory.
  void restart(std::uint64_t seed);

  /// Appends the packed form to `out`: nothing at all for an empty sketch.
  void pack(std::string& out);
  /// Requires the output of one pack() with the same precision and seed.
  void add_packed(std::string_view packed);
  /// For bytes from outside the process: fails with kCorrupt unless add_packed() can take them.
  Status check_packed(std::string_view packed) const;

  /// Whole numbers. Requires !empty().
  Estimate estimate();

 private:
  std::size_t register_count() const { return std::size_t{1} << precision_; }
  std::size_t most_hashes() const { return register_count() / sizeof(std::uint32_t) - 1; }
  unsigned top_rank() const { return 33 - precision_; }

  void add_hash(std::uint32_t hash);
  void raise_register(std::uint32_t hash);
  void settle();
  void make_dense();
  double dense_estimate() const;

  unsigned precision_;
  double epsilon_;
  double delta_;
  std::uint64_t salt_ = 0;
  std::vector<std::uint32_t> hashes_;    // While sparse. They may repeat until settle().
  std::vector<std::uint8_t> registers_;  // Empty while sparse.
};

}  // namespace sketchcar
