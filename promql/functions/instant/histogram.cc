// The histogram_ functions of floats, among which two read classic buckets.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "promql/functions/group_index.h"
#include "promql/functions/instant/families.h"
#include "promql/functions/rows.h"
#include "promql/functions/statistics.h"
#include "promql/model/cpu_dispatch.h"
#include "promql/model/number_text.h"

namespace sketchcar {
namespace {

constexpr std::string_view kBoundLabel = "le";

struct BucketSeries {
  double bound;
  const double* counts;
  std::size_t row;
};

struct ClassicHistogram {
  Labels labels;
  std::vector<BucketSeries> series;
};

struct Bucket {
  double bound;
  double count;
};

constexpr double kTolerance = 1e-12;

/// Whether two different counts differ by no more than rounding might explain.
bool nearly_equal(double a, double b) {
  const double difference = std::abs(a - b);
  const double scale = std::abs(a) + std::abs(b);
  // The product settles all but the closest pairs without a division.
  return difference < 2 * kTolerance * scale && difference / scale < kTolerance;
}

/// The buckets that have a value at `step`, with equal bounds added together.
std::span<Bucket> gather(const ClassicHistogram& histogram, std::size_t step, std::span<Bucket> room) {
  std::size_t size = 0;
  for (const auto& [bound, counts, row] : histogram.series) {
    if (is_absent(counts[step])) continue;
    if (size > 0 && room[size - 1].bound == bound) {
      room[size - 1].count += counts[step];
    } else {
      room[size++] = {bound, counts[step]};
    }
  }
  return room.first(size);
}

/// Returns whether a count had to be raised by more than rounding.
bool make_cumulative(std::span<Bucket> buckets, bool ignores_rounding) {
  bool was_forced = false;
  double highest = buckets[0].count;
  for (Bucket& bucket : buckets.subspan(1)) {
    if (ignores_rounding && nearly_equal(highest, bucket.count)) {
      bucket.count = highest;
    } else if (bucket.count < highest) {
      bucket.count = highest;
      was_forced = true;
    } else if (ignores_rounding || bucket.count > highest) {
      highest = bucket.count;
    }
  }
  return was_forced;
}

/// Bisects as Go's sort.Search does, which shows where a count is NaN.
std::size_t first_reaching(std::span<const Bucket> buckets, double rank) {
  std::size_t from = 0;
  for (std::size_t to = buckets.size() - 1; from < to;) {
    const std::size_t middle = (from + to) / 2;
    if (buckets[middle].count >= rank) {
      to = middle;
    } else {
      from = middle + 1;
    }
  }
  return from;
}

/// The quantile of `rank`, which bucket `index` of `size` is the first to reach.
template <typename BucketAt>
double interpolate(BucketAt bucket_at, std::size_t size, std::size_t index, double rank) {
  if (size < 2 || bucket_at(size - 1).count == 0) return kNotANumber;
  const Bucket below = index == 0 ? Bucket{0, 0} : bucket_at(index - 1);
  if (index == size - 1) return below.bound;
  const Bucket bucket = bucket_at(index);
  if (index == 0 && bucket.bound <= 0) return bucket.bound;
  return below.bound + (bucket.bound - below.bound) * ((rank - below.count) / (bucket.count - below.count));
}

SKETCHCAR_CPU_CLONES void pass_bucket(const double* counts, const double* next, const double* totals,
                                      std::span<const double> phis, double* __restrict passed) {
  for (std::size_t step = 0; step < phis.size(); ++step) {
    const double rise = next[step] - counts[step];
    const double rounding = 2 * kTolerance * (std::abs(counts[step]) + std::abs(next[step]));
    const double is_below = kept_if(counts[step] < phis[step] * totals[step], 1, 0);
    passed[step] += kept_if(rise == 0, is_below, kept_if(rise > rounding, is_below, kNotANumber));
  }
}

/// Which bucket is the first to reach the rank at each step, found for all steps at once. It is NaN where a
/// bucket is missing or needs mending.
std::vector<double> find_buckets(std::span<const BucketSeries> series, std::span<const double> phis) {
  const bool are_bounds_plain = series.size() >= 2 && series.back().bound == kInfiniteValue &&
                                std::ranges::adjacent_find(series, {}, &BucketSeries::bound) == series.end();
  std::vector<double> passed(phis.size(), are_bounds_plain ? 0 : kNotANumber);
  for (std::size_t i = 1; i < series.size(); ++i)
    pass_bucket(series[i - 1].counts, series[i].counts, series.back().counts, phis, passed.data());
  return passed;
}

void fill_quantiles(const ClassicHistogram& histogram, const Invocation& invocation, std::span<double> out) {
  const std::span<const double> phis = invocation.scalar(0);
  const std::span<const BucketSeries> series = histogram.series;
  const bool ignores_rounding = invocation.dialect.since(2, 49);
  const std::vector<double> found = find_buckets(series, phis);
  std::vector<Bucket> room(series.size());
  bool was_forced = false;
  for (std::size_t step = 0; step < out.size(); ++step) {
    if (found[step] >= 0 && phis[step] >= 0 && phis[step] <= 1) {
      out[step] = interpolate([&](std::size_t i) { return Bucket{series[i].bound, series[i].counts[step]}; },
                              series.size(), static_cast<std::uint32_t>(found[step]),
                              phis[step] * series.back().counts[step]);
      continue;
    }
    const std::span<Bucket> buckets = gather(histogram, step, room);
    if (buckets.empty()) continue;
    if (const auto fixed = quantile_out_of_range(phis[step])) {
      out[step] = *fixed;
    } else if (buckets.back().bound != kInfiniteValue) {
      out[step] = kNotANumber;
    } else {
      was_forced |= make_cumulative(buckets, ignores_rounding);
      const double rank = phis[step] * buckets.back().count;
      out[step] = interpolate([&](std::size_t i) { return buckets[i]; }, buckets.size(),
                              first_reaching(buckets, rank), rank);
    }
  }
  if (was_forced) {
    invocation.notes.inform_of_input(
        "input to histogram_quantile needed to be fixed for monotonicity (see "
        "https://prometheus.io/docs/prometheus/latest/querying/functions/#histogram_quantile)",
        histogram.labels.metric_name());
  }
}

/// One end of the interval of each quantile. A quantile rises with the total and falls with every other
/// count, so the lower end takes the lowest `totals` and the highest `counts`, and the upper end the reverse.
void bound_quantiles(const ClassicHistogram& totals, const ClassicHistogram& counts,
                     std::span<const double> phis, std::span<double> ends) {
  std::vector<Bucket> room(counts.series.size());
  for (std::size_t step = 0; step < ends.size(); ++step) {
    if (!std::isfinite(ends[step])) continue;
    const std::span<Bucket> for_total = gather(totals, step, room);
    make_cumulative(for_total, false);
    const double rank = phis[step] * for_total.back().count;
    const std::span<Bucket> buckets = gather(counts, step, room);
    make_cumulative(buckets, false);
    ends[step] = interpolate([&](std::size_t i) { return buckets[i]; }, buckets.size(),
                             first_reaching(buckets, rank), rank);
  }
}

void add_intervals(const std::vector<ClassicHistogram>& histograms, const Invocation& invocation,
                   Matrix& quantiles) {
  const Matrix& input = invocation.arguments.back();
  quantiles.add_intervals();
  for (std::size_t row = 0; row < histograms.size(); ++row) {
    ClassicHistogram low = histograms[row];
    ClassicHistogram high = histograms[row];
    for (BucketSeries& series : low.series) series.counts = input.row(series.row).low.data();
    for (BucketSeries& series : high.series) series.counts = input.row(series.row).high.data();
    bound_quantiles(low, high, invocation.scalar(0), quantiles.low(row));
    bound_quantiles(high, low, invocation.scalar(0), quantiles.high(row));
  }
}

Result<std::vector<ClassicHistogram>> find_histograms(const Matrix& input, const Dialect& dialect,
                                                      Notes& notes) {
  GroupIndex index({.without = true, .labels = {std::string(kBoundLabel)}}, /*splits_by_name=*/true);
  std::vector<ClassicHistogram> histograms;
  for (std::size_t row = 0; row < input.rows(); ++row) {
    if (!has_values(input.row(row).values)) continue;
    const Labels& labels = input.labels(row);
    const std::optional<double> bound = parse_float(labels.get(kBoundLabel));
    if (!bound) {
      notes.warn(
          fmt::format("bucket label {:?} is missing or has a malformed value of {:?}{}", kBoundLabel,
                      labels.get(kBoundLabel),
                      dialect.since(3, 7) ? "" : fmt::format(" for metric name {:?}", labels.metric_name())));
      continue;
    }
    if (std::isnan(*bound)) return Error{ErrorCode::kUnsupported, "a bucket whose bound is NaN has no order"};
    const std::size_t number = index.add(labels);
    if (number == histograms.size()) histograms.push_back({.labels = labels.with(kBoundLabel, "")});
    histograms[number].series.push_back({*bound, input.row(row).values.data(), row});
  }
  return histograms;
}

/// How many of the observations lie below `value`.
double count_below(std::span<const Bucket> buckets, double value, const Dialect& dialect) {
  const bool starts_at_zero = dialect.since(3, 8) && buckets[0].bound > 0;
  Bucket below{starts_at_zero ? 0 : -kInfiniteValue, 0};
  for (const Bucket bucket : buckets) {
    if (below.bound >= value) return below.count;
    if (bucket.bound > value) {
      if (dialect.since(3, 8) && below.bound == -kInfiniteValue) return bucket.count;
      return below.count +
             (bucket.count - below.count) * (value - below.bound) / (bucket.bound - below.bound);
    }
    below = bucket;
  }
  return below.count;
}

void fill_fractions(const ClassicHistogram& histogram, const Invocation& invocation, std::span<double> out) {
  std::vector<Bucket> room(histogram.series.size());
  for (std::size_t step = 0; step < out.size(); ++step) {
    const std::span<const Bucket> buckets = gather(histogram, step, room);
    if (buckets.empty()) continue;
    const double lower = invocation.scalar(0)[step];
    const double upper = invocation.scalar(1)[step];
    const double count = buckets.back().count;
    const auto below = [&](double value) {
      return std::min(count_below(buckets, value, invocation.dialect), count);
    };
    const bool is_defined =
        buckets.back().bound == kInfiniteValue && count != 0 && !std::isnan(lower) && !std::isnan(upper);
    out[step] = !is_defined ? kNotANumber : lower >= upper ? 0 : (below(upper) - below(lower)) / count;
  }
}

Result<Matrix> for_each_histogram(const Invocation& invocation, decltype(&fill_quantiles) fill) {
  ASSIGN_OR_RETURN(std::vector<ClassicHistogram> histograms,
                   find_histograms(invocation.arguments.back(), invocation.dialect, invocation.notes));
  Matrix result(invocation.grid.count);
  result.reserve(histograms.size());
  for (ClassicHistogram& histogram : histograms) {
    std::ranges::sort(histogram.series, {}, &BucketSeries::bound);
    fill(histogram, invocation, result.values(result.add_row(histogram.labels)));
  }
  const Matrix& input = invocation.arguments.back();
  if (input.doubt.rank > 0 || input.doubt.delta > 0) return uncertified("a quantile of sketched buckets");
  if (!input.is_exact()) add_intervals(histograms, invocation, result);  // Only histogram_quantile gets any.
  return drop_names(std::move(result));
}

Result<Matrix> no_series(const Invocation& invocation) { return Matrix(invocation.grid.count); }

Result<Matrix> histogram_quantile(const Invocation& invocation) {
  invocation.notes.check_quantiles(invocation.scalar(0));
  return for_each_histogram(invocation, fill_quantiles);
}

Result<Matrix> histogram_fraction(const Invocation& invocation) {
  return invocation.dialect.since(3, 4) ? for_each_histogram(invocation, fill_fractions)
                                        : no_series(invocation);
}

constexpr std::array kFunctions{
    InstantFunction{"histogram_quantile", histogram_quantile},
    InstantFunction{"histogram_fraction", histogram_fraction},
    InstantFunction{"histogram_count", no_series},
    InstantFunction{"histogram_sum", no_series},
    InstantFunction{"histogram_avg", no_series},
    InstantFunction{"histogram_stddev", no_series},
    InstantFunction{"histogram_stdvar", no_series},
};

}  // namespace

std::span<const InstantFunction> histogram_functions() { return kFunctions; }

}  // namespace sketchcar
