#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "precompute/sketches/bucket_page.h"
#include "promql/model/result.h"

namespace sketchcar {

/// An approximate value, and the interval in which the true one lies.
struct Estimate {
  double value = 0;
  double low = 0;
  double high = 0;
};

class BucketMapping;

/// Quantiles from logarithmic buckets (DDSketch; Masson, Rim and Lee, 2019). This is the working form, quick
/// to add to and to read. What is stored is its packed form: sparse while small, a byte or so a bucket when
/// not.
///
/// Error:   the input at each rank is known within alpha * |x|; zero, NaN and the infinities exactly. This
///          bounds the value and involves no chance. quantile() interpolates between two ranks as PromQL
///          does, so its interval is wider than alpha, relatively, only where they differ in sign.
/// Merge:   with equal alpha, adds no error. Neither does taking back what was merged.
/// Memory:  about 9 bytes a bucket, in pages of 32, and only for pages that values fall in. At 1% a page
///          spans a factor of two or so, and all doubles together need 1.4 MB.
/// Packed:  the pages that are not empty, in ascending order. Each is a varint, 4 * zigzag(its id less the
///          previous page's, or 0) + its PageForm, and then its counts in that form.
/// Threads: one owner at a time.
class DDSketch {
 public:
  explicit DDSketch(double alpha);  // Requires 1e-4 <= alpha < 1.

  double alpha() const;
  std::uint64_t count() const { return count_; }
  std::size_t memory_bytes() const;  // On the heap, beyond the object itself.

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
  bool contains_packed(std::string_view packed) const;  // Whether all of it could be removed.
  /// For bytes from outside the process: fails with kCorrupt unless add_packed() can take them.
  Status check_packed(std::string_view packed) const;

  /// PromQL's quantile, with its rules for NaN, infinities and phi outside [0, 1]. Requires count() > 0.
  Estimate quantile(double phi) const;
  /// The input at zero-based `rank`, NaN sorting lowest. Requires rank < count().
  Estimate at_rank(std::uint64_t rank) const;

 private:
  struct PagePlace {
    std::int32_t id;
    std::uint32_t index;  // Into pages_.
  };
  struct RankedBucket {
    std::int32_t key;
    std::optional<std::int32_t> next_key;  // That of the next rank, if it is on the same page.
  };
  static constexpr std::size_t kHints = 64;

  BucketPage& page(std::int32_t id);
  std::uint32_t find_or_add_page(std::int32_t id);
  void change(std::span<const double> values, std::uint64_t by);
  void change_packed(std::string_view packed, Direction direction);
  RankedBucket bucket_at(std::uint64_t rank) const;

  const BucketMapping* mapping_;
  std::uint64_t count_ = 0;
  std::vector<BucketPage> pages_;  // In the order of their first use.
  std::vector<PagePlace> places_;  // In ascending order of id.
  // Where in pages_ a page with these low bits of id was last found. Zero's page has the last one to itself.
  std::array<std::uint32_t, kHints + 1> hints_{};
};

}  // namespace sketchcar
