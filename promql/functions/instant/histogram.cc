// histogram_quantile over classic buckets.

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "promql/functions/group_index.h"
#include "promql/functions/instant/families.h"
#include "promql/functions/rows.h"
#include "promql/functions/statistics.h"
#include "promql/model/number_text.h"

namespace sketchcar {
namespace {

constexpr std::string_view kBoundLabel = "le";

struct BucketSeries {
  double bound;
  const double* counts;
};

struct Histogram {
  Labels labels;
  std::vector<BucketSeries> series;
};

struct Bucket {
  double bound;
  double count;
};

/// Whether two different counts differ by no more than rounding might explain.
bool nearly_equal(double a, double b) {
  constexpr double kTolerance = 1e-12;
  const double difference = std::abs(a - b);
  const double scale = std::abs(a) + std::abs(b);
  // The product settles all but the closest pairs without a division.
  return difference < 2 * kTolerance * scale && difference / scale < kTolerance;
}

/// The buckets that have a value at `step`, with equal bounds added together.
std::span<Bucket> gather(const Histogram& histogram, std::size_t step, std::span<Bucket> room) {
  std::size_t size = 0;
  for (const auto& [bound, counts] : histogram.series) {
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

double interpolate(std::span<const Bucket> buckets, double phi) {
  if (buckets.size() < 2 || buckets.back().count == 0) return kNotANumber;
  const double rank = phi * buckets.back().count;
  const std::size_t index = first_reaching(buckets, rank);
  if (index == buckets.size() - 1) return buckets[index - 1].bound;
  const Bucket bucket = buckets[index];
  if (index == 0 && bucket.bound <= 0) return bucket.bound;
  const Bucket below = index == 0 ? Bucket{0, 0} : buckets[index - 1];
  return below.bound + (bucket.bound - below.bound) * ((rank - below.count) / (bucket.count - below.count));
}

void fill_quantiles(const Histogram& histogram, const Invocation& invocation, std::span<double> out) {
  const std::span<const double> phis = invocation.scalar(0);
  const bool ignores_rounding = invocation.dialect.since(2, 49);
  std::vector<Bucket> room(histogram.series.size());
  bool was_forced = false;
  for (std::size_t step = 0; step < out.size(); ++step) {
    const std::span<Bucket> buckets = gather(histogram, step, room);
    if (buckets.empty()) continue;
    if (const auto fixed = quantile_out_of_range(phis[step])) {
      out[step] = *fixed;
    } else if (buckets.back().bound != kInfiniteValue) {
      out[step] = kNotANumber;
    } else {
      was_forced |= make_cumulative(buckets, ignores_rounding);
      out[step] = interpolate(buckets, phis[step]);
    }
  }
  if (was_forced) {
    invocation.notes.inform(
        fmt::format("input to histogram_quantile needed to be fixed for monotonicity (see "
                    "https://prometheus.io/docs/prometheus/latest/querying/functions/#histogram_quantile) "
                    "for metric name "
                    "{:?}",
                    histogram.labels.metric_name()));
  }
}

Result<std::vector<Histogram>> find_histograms(const Matrix& input, Notes& notes) {
  GroupIndex index({.without = true, .labels = {std::string(kBoundLabel)}}, /*splits_by_name=*/true);
  std::vector<Histogram> histograms;
  for (std::size_t row = 0; row < input.rows(); ++row) {
    if (!has_values(input.row(row).values)) continue;
    const Labels& labels = input.labels(row);
    const std::optional<double> bound = parse_float(labels.get(kBoundLabel));
    if (!bound) {
      notes.warn(
          fmt::format("bucket label {:?} is missing or has a malformed value of {:?} for metric name {:?}",
                      kBoundLabel, labels.get(kBoundLabel), labels.metric_name()));
      continue;
    }
    if (std::isnan(*bound)) return Error{ErrorCode::kUnsupported, "a bucket whose bound is NaN has no order"};
    const std::size_t number = index.add(labels);
    if (number == histograms.size()) histograms.push_back({.labels = labels.with(kBoundLabel, "")});
    histograms[number].series.push_back({*bound, input.row(row).values.data()});
  }
  return histograms;
}

Result<Matrix> histogram_quantile(const Invocation& invocation) {
  invocation.notes.check_quantiles(invocation.scalar(0));
  ASSIGN_OR_RETURN(std::vector<Histogram> histograms,
                   find_histograms(invocation.arguments[1], invocation.notes));
  Matrix quantiles(invocation.grid.count);
  quantiles.reserve(histograms.size());
  for (Histogram& histogram : histograms) {
    std::sort(histogram.series.begin(), histogram.series.end(),
              [](const BucketSeries& a, const BucketSeries& b) { return a.bound < b.bound; });
    fill_quantiles(histogram, invocation, quantiles.values(quantiles.add_row(histogram.labels)));
  }
  return drop_names(std::move(quantiles));
}

constexpr std::array kFunctions{InstantFunction{"histogram_quantile", histogram_quantile}};

}  // namespace

std::span<const InstantFunction> histogram_functions() { return kFunctions; }

}  // namespace sketchcar
