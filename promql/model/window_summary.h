#pragma once

#include <cstdint>
#include <limits>

#include "promql/model/compensated_sum.h"
#include "promql/model/sample.h"

namespace sketchcar {

/// A set of the optional parts of a WindowSummary.
using SummaryParts = std::uint8_t;
constexpr SummaryParts kSumPart = 1;       ///< sum, specials
constexpr SummaryParts kExtremesPart = 2;  ///< min, max
constexpr SummaryParts kVariancePart = 4;  ///< squared_deviations. Comes with kSumPart and kExtremesPart.
constexpr SummaryParts kEndsPart = 8;      ///< first, previous
constexpr SummaryParts kCounterPart = 16;  ///< lost_to_resets, resets, changes. Comes with kEndsPart.
constexpr SummaryParts kAllParts = 31;

/// The exact accumulators of one series over one stretch of time.
///
/// Error:  none but rounding. Sums are compensated, so merging in any grouping agrees with one pass.
/// Merge:  only with the stretch that follows directly, since resets and changes depend on order.
/// Parts:  `count`, `last` and `stale_time` are always kept. Others mean nothing unless asked for.
struct WindowSummary {
  static constexpr std::uint8_t kHasNan = 1;
  static constexpr std::uint8_t kHasPositiveInfinity = 2;
  static constexpr std::uint8_t kHasNegativeInfinity = 4;

  std::uint64_t count = 0;           ///< Stale markers count nowhere but in `stale_time`.
  Sample last;                       ///< Needs count >= 1.
  Millis stale_time = kStartOfTime;  ///< Of a stale marker after which the stretch has no sample.

  CompensatedSum sum;         ///< Of the finite values. Not finite itself only if they overflow.
  std::uint8_t specials = 0;  ///< Which kinds of value `sum` leaves out.

  double min = std::numeric_limits<double>::quiet_NaN();  ///< NaN only where every value is.
  double max = std::numeric_limits<double>::quiet_NaN();

  double squared_deviations = 0;  ///< From the mean. Means nothing where `specials` is set.

  Sample first;     ///< Needs count >= 1.
  Sample previous;  ///< The one before `last`. Needs count >= 2.

  CompensatedSum lost_to_resets;  ///< The value before each decrease.
  std::uint64_t resets = 0;
  std::uint64_t changes = 0;

  /// `samples` may hold stale markers.
  static WindowSummary of(SampleSpan samples, SummaryParts parts);
  void append(const WindowSummary& later, SummaryParts parts);

  bool empty() const { return count == 0 && stale_time == kStartOfTime; }
};

}  // namespace sketchcar
