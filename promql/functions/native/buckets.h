#pragma once

#include <algorithm>

#include "promql/model/histogram.h"

namespace sketchcar {

/// One bucket of a histogram. Its ends are worked out only on demand.
struct Bucket {
  enum class Side { kNegative, kZero, kPositive };
  struct Ends {
    double lower = 0;
    double upper = 0;
  };

  /// One that the zero bucket reaches into starts where that ends.
  Ends ends_in(const Histogram& histogram) const {
    const double threshold = histogram.zero_threshold;
    if (side == Side::kZero) return {-threshold, threshold};
    const double inner = histogram.bound(index - 1);
    const double start = inner > 0 ? std::max(inner, threshold) : inner;
    return side == Side::kPositive ? Ends{start, histogram.bound(index)}
                                   : Ends{-histogram.bound(index), -start};
  }

  Side side = Side::kZero;
  int index = 0;
  double count = 0;
};

enum class BucketOrder { kAscending, kDescending };

/// Gives `visit` each bucket that is not empty, for as long as it returns true.
template <typename Visit>
void for_each_bucket(const Histogram& histogram, BucketOrder order, Visit visit) {
  const auto walk = [&](Bucket::Side side, bool is_outward) {
    const Buckets& buckets = side == Bucket::Side::kPositive ? histogram.positive : histogram.negative;
    const auto size = static_cast<int>(buckets.counts.size());
    for (int i = 0; i < size; ++i) {
      const int at = is_outward ? i : size - 1 - i;
      if (buckets.counts[at] != 0 && !visit(Bucket{side, buckets.first + at, buckets.counts[at]}))
        return false;
    }
    return true;
  };
  const bool ascends = order == BucketOrder::kAscending;
  if (!walk(ascends ? Bucket::Side::kNegative : Bucket::Side::kPositive, false)) return;
  if (histogram.zero_count > 0 && !visit(Bucket{.count = histogram.zero_count})) return;
  walk(ascends ? Bucket::Side::kPositive : Bucket::Side::kNegative, true);
}

}  // namespace sketchcar
