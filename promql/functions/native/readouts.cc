#include "promql/functions/native/readouts.h"

#include <cmath>

#include "promql/functions/native/buckets.h"
#include "promql/functions/statistics.h"
#include "promql/model/compensated_sum.h"

namespace sketchcar {
namespace {

using Scalars = std::array<double, 2>;

/// Observations near zero are taken to have the sign of all the others, if those have just one. Returns
/// whether Prometheus is sure to see it so, though it counts the empty buckets that it lists.
bool narrow_around_zero(const Histogram& histogram, Bucket::Ends& ends) {
  const bool has_positive = histogram.positive.has_any();
  const bool has_negative = histogram.negative.has_any();
  if (has_positive && !has_negative) ends.lower = 0;
  if (has_negative && !has_positive) ends.upper = 0;
  return histogram.is_compact || histogram.is_custom() || (has_positive && has_negative);
}

/// The bucket in which a count from one end reaches a rank.
struct Reached {
  Bucket bucket;
  double count = 0;          ///< With that bucket's.
  bool is_at_a_gap = false;  ///< The rank lies where empty buckets part two others, as far as rounding shows.
};

Reached reach(const Histogram& histogram, BucketOrder order, double rank) {
  const double rounding = 1e-13 * std::abs(histogram.count);
  Reached reached;
  double count = 0;
  std::optional<Bucket> previous;
  for_each_bucket(histogram, order, [&](const Bucket& bucket) {
    if (previous && std::abs(count - rank) <= rounding)
      reached.is_at_a_gap |= bucket.side != previous->side || std::abs(bucket.index - previous->index) > 1;
    if (previous && count >= rank) return false;
    count += bucket.count;
    reached.bucket = bucket;
    reached.count = count;
    previous = bucket;
    return true;
  });
  return reached;
}

double interpolate(const Histogram& histogram, Bucket::Ends ends, double share) {
  if (histogram.is_custom() || (ends.lower <= 0 && ends.upper >= 0))
    return ends.lower + (ends.upper - ends.lower) * share;
  const double log_lower = std::log2(std::abs(ends.lower));
  const double log_upper = std::log2(std::abs(ends.upper));
  return ends.lower > 0 ? std::exp2(log_lower + (log_upper - log_lower) * share)
                        : -std::exp2(log_upper + (log_lower - log_upper) * (1 - share));
}

/// The count of all that is in buckets, and the last of those. NaN observations are in none.
Reached reach_end(const Histogram& histogram) {
  return reach(histogram, BucketOrder::kAscending, kInfiniteValue);
}

Readout quantile(const Histogram& histogram, Scalars scalars, HistogramWorkspace& workspace) {
  constexpr double kUnseenWidth = 1e-13;
  const double phi = scalars[0];
  if (const std::optional<double> fixed = quantile_out_of_range(phi)) return {*fixed};
  if (histogram.count == 0) return {kNotANumber};
  const bool has_nans = std::isnan(histogram.sum);
  const bool ascends = has_nans || phi < 0.5;
  const double rank = (ascends ? phi : 1 - phi) * histogram.count;
  const Reached reached =
      reach(histogram, ascends ? BucketOrder::kAscending : BucketOrder::kDescending, rank);
  Bucket bucket = reached.bucket;
  Bucket::Ends ends = bucket.count != 0 ? bucket.ends_in(histogram) : Bucket::Ends();
  bool is_in_doubt = reached.is_at_a_gap && histogram.is_rough();
  // The count may then never reach the rank, and the last bucket that Prometheus lists stands in.
  is_in_doubt |= histogram.may_be_negative && !histogram.is_compact;
  if (!histogram.is_custom() && ends.lower < 0 && ends.upper > 0) {
    is_in_doubt |= !narrow_around_zero(histogram, ends) && histogram.zero_threshold > kUnseenWidth;
  } else if (histogram.is_custom() && ends.lower == -kInfiniteValue) {
    if (ends.upper <= 0) return {ends.upper, is_in_doubt};
    ends.lower = 0;
  } else if (histogram.is_custom() && ends.upper == kInfiniteValue) {
    return {ends.lower, is_in_doubt};
  }

  const double count = std::min(reached.count, histogram.count);
  if (has_nans && !histogram.is_compact) workspace.give_up("a quantile of histograms with NaN observations");
  if (count < rank) {
    if (has_nans)
      workspace.notes.inform_of_input("input to histogram_quantile has NaN observations, result is NaN");
    return {has_nans ? kNotANumber : ends.upper, is_in_doubt};
  }
  const double within = ascends ? rank - (count - bucket.count) : count - rank;
  if (has_nans) {
    const Reached all = reach_end(histogram);
    if (all.count < histogram.count)
      workspace.notes.inform_of_input(
          "input to histogram_quantile has NaN observations, result is skewed higher");
    // Having counted on, Prometheus interpolates in the bucket where that ended.
    if (all.count != reached.count) ends = (bucket = all.bucket).ends_in(histogram);
  }
  return {interpolate(histogram, ends, within / bucket.count), is_in_doubt};
}

/// How many observations lie below `value`, or nothing if all in buckets do.
std::optional<Readout> count_below(const Histogram& histogram, double value, const Dialect& dialect) {
  std::optional<Readout> found;
  double count = 0;
  bool is_in_doubt = false;
  for_each_bucket(histogram, BucketOrder::kAscending, [&](const Bucket& bucket) {
    Bucket::Ends ends = bucket.ends_in(histogram);
    const bool spans_zero = ends.lower <= 0 && ends.upper >= 0;
    if (spans_zero) {
      const bool is_inside = ends.lower < value && value < ends.upper;
      is_in_doubt = !narrow_around_zero(histogram, ends) && is_inside;
    }
    if (ends.lower >= value) {
      found = {count};
    } else if (ends.upper <= value) {
      count += bucket.count;
    } else if (ends.lower == -kInfiniteValue && dialect.since(3, 8)) {
      found = {bucket.count};
    } else if (histogram.is_custom() || spans_zero) {
      found = {count + bucket.count * (value - ends.lower) / (ends.upper - ends.lower)};
    } else {
      const double log_lower = std::log2(std::abs(ends.lower));
      const double log_upper = std::log2(std::abs(ends.upper));
      const double log_value = std::log2(std::abs(value));
      found = {count + bucket.count * (value > 0 ? (log_value - log_lower) / (log_upper - log_lower)
                                                 : 1 - (log_value - log_upper) / (log_lower - log_upper))};
    }
    return !found;
  });
  if (is_in_doubt) found = {found ? found->value : count, true};
  return found;
}

Readout fraction(const Histogram& histogram, Scalars limits, HistogramWorkspace& workspace) {
  if (histogram.count == 0 || std::isnan(limits[0]) || std::isnan(limits[1])) return {kNotANumber};
  if (limits[0] >= limits[1]) return {0};
  const double count = std::isnan(histogram.sum) ? reach_end(histogram).count : histogram.count;
  if (count < histogram.count) {
    workspace.notes.inform_of_input(
        "input to histogram_fraction has NaN observations, which are excluded from all fractions");
  }
  const Readout lower = count_below(histogram, limits[0], workspace.dialect).value_or(Readout{count});
  const Readout upper = count_below(histogram, limits[1], workspace.dialect).value_or(Readout{count});
  return {(std::min(upper.value, count) - std::min(lower.value, count)) / histogram.count,
          lower.is_in_doubt || upper.is_in_doubt};
}

/// Takes every observation to lie in the middle of its bucket: for an exponential one, the geometric middle.
Readout variance(const Histogram& histogram, Scalars, HistogramWorkspace&) {
  const double mean = histogram.sum / histogram.count;
  CompensatedSum squares;
  for_each_bucket(histogram, BucketOrder::kAscending, [&](const Bucket& bucket) {
    const auto [lower, upper] = bucket.ends_in(histogram);
    const double middle = histogram.is_custom()      ? (upper + lower) / 2
                          : lower <= 0 && upper >= 0 ? 0
                                                     : std::copysign(std::sqrt(upper * lower), upper);
    squares.add(bucket.count * (middle - mean) * (middle - mean));
    return true;
  });
  return {squares.value() / histogram.count};
}

Readout deviation(const Histogram& histogram, Scalars scalars, HistogramWorkspace& workspace) {
  return {std::sqrt(variance(histogram, scalars, workspace).value)};
}

Readout count(const Histogram& histogram, Scalars, HistogramWorkspace&) { return {histogram.count}; }
Readout sum(const Histogram& histogram, Scalars, HistogramWorkspace&) { return {histogram.sum}; }
Readout mean(const Histogram& histogram, Scalars, HistogramWorkspace&) {
  return {histogram.sum / histogram.count};
}

}  // namespace

ReadoutFunction find_readout(std::string_view name) {
  constexpr std::pair<std::string_view, ReadoutFunction> kFunctions[] = {
      {"histogram_quantile", quantile}, {"histogram_fraction", fraction}, {"histogram_stdvar", variance},
      {"histogram_stddev", deviation},  {"histogram_count", count},       {"histogram_sum", sum},
      {"histogram_avg", mean}};
  for (const auto& [known, function] : kFunctions) {
    if (known == name) return function;
  }
  return nullptr;
}

}  // namespace sketchcar
