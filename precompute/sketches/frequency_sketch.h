#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "precompute/plan.h"
#include "precompute/sketches/ddsketch.h"
#include "precompute/sketches/seeding.h"

namespace sketchcar {

struct WeightedKey {
  std::uint64_t key = 0;
  double weight = 0;
};

/// What Count-Min and Count-Sketch share: `depth` rows of `width` counters, each a sum of weights.
///
/// Merge:   with equal width, depth and seed, sketches add and subtract, counter by counter. A difference is
///          for sending: it has a bound again once it is added to what was subtracted.
/// Memory:  8 bytes a counter at work. Packed, 12 for each in use or 8 for all, whichever is less.
/// Packed:  the seed (u64) and the Totals (three f64). Then a byte 0 and, for each counter in use, its
///          ascending index (u32) and value (f64); or a byte 1 and every counter, row by row.
/// Threads: one owner at a time, or many that only call const methods.
class FrequencySketch {
 public:
  /// What was observed of the inputs. Each adds and subtracts with the counters.
  struct Totals {
    double norm = 0;     ///< No less than the family's norm of the keys' total weights.
    double keys = 0;     ///< No less than the number of distinct keys.
    double refused = 0;  ///< Weights that the family cannot take. With any, there are no estimates.
  };

  /// A packed sketch, read where it lies. Requires the output of one pack() that is not empty.
  class View {
   public:
    explicit View(std::string_view packed);
    std::uint64_t seed() const { return seed_; }
    const Totals& totals() const { return totals_; }
    double counter(std::uint32_t index) const;
    /// The counters that are stored, among which are all that are not zero.
    std::size_t entries() const;
    double value_of(std::size_t entry) const;
    /// The least value that at most a `share` of the `width` counters exceed, in every row. It is remembered,
    /// so `share` must not change.
    double noise(std::uint32_t width, double share) const;

   private:
    friend FrequencySketch;
    std::uint32_t index_of(std::size_t entry) const;

    std::uint64_t seed_;
    Totals totals_;
    bool is_dense_;
    std::string_view body_;
    mutable std::optional<double> noise_;
  };

  virtual ~FrequencySketch() = default;

  /// Requires that no key comes twice in one call.
  virtual void add(std::span<const WeightedKey> batch) = 0;
  /// The total weight of `key`, or nothing where the sketch has no bound.
  virtual std::optional<Estimate> estimate(const View& sketch, std::uint64_t key) const = 0;

  /// Empties it, keeping its memory.
  void restart(std::uint64_t seed);
  /// Appends the packed form to `out`: nothing at all for an empty sketch.
  void pack(std::string& out) const;
  /// Requires that check_packed() passes. Fails with kCorrupt, and changes nothing, if the seeds differ.
  Status merge(std::string_view packed, Direction direction);
  /// For bytes from outside the process: fails with kCorrupt unless merge() and View can take them.
  Status check_packed(std::string_view packed) const;

 protected:
  /// Anything larger is refused, so that no sum or norm overflows.
  static constexpr double kMostWeight = 1e280;

  /// Where one row counts a key, and with which sign if the family uses one.
  struct Place {
    std::uint32_t index;
    double sign;
  };

  explicit FrequencySketch(const SketchParams& params);

  std::uint32_t width() const { return width_; }
  std::uint32_t depth() const { return depth_; }
  std::uint64_t seed() const { return seed_; }
  Totals& totals() { return totals_; }
  std::span<double> counters() { return counters_; }

  Place place(std::uint64_t seed, std::uint64_t key, std::uint32_t row) const {
    const std::uint64_t hash = derive_seed(seed ^ scramble(key), row);
    return {row * width_ + static_cast<std::uint32_t>(((hash >> 32) * width_) >> 32),
            1 - 2 * static_cast<double>(hash & 1)};
  }
  void add_to(std::uint32_t index, double amount) {
    if (counters_.empty()) [[unlikely]] {
      counters_.resize(size());
    }
    if (lists_touched()) touched_.push_back(index);
    counters_[index] += amount;
  }

 private:
  std::size_t size() const { return std::size_t{width_} * depth_; }
  bool lists_touched() const { return touched_.size() < size() / 32; }
  std::vector<std::uint32_t> indexes_in_use() const;

  std::uint32_t width_;
  std::uint32_t depth_;
  std::uint64_t seed_;
  Totals totals_;
  std::vector<double> counters_;  // Empty until first used, so that a reader pays nothing.
  // Every index added to, while those are so few that a wide sketch need not be scanned.
  std::vector<std::uint32_t> touched_;
};

}  // namespace sketchcar
