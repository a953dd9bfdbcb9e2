#include "promql/model/histogram.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <span>

#include "promql/model/cpu_dispatch.h"

namespace sketchcar {
namespace {

constexpr std::size_t kFinestPerDoubling = 1U << Histogram::kFinestSchema;

/// The bounds from a half up to one, bit for bit as Prometheus has them. Each schema puts a bound after every
/// one of the schema before, by a rounded product, and its square root of two is rounded down.
const std::array<double, kFinestPerDoubling> kFractions = []() noexcept {
  std::array<double, kFinestPerDoubling> fractions{0.5};
  for (std::size_t stride = kFinestPerDoubling / 2; stride > 0; stride /= 2) {
    const double factor = stride == kFinestPerDoubling / 2
                              ? std::nextafter(std::numbers::sqrt2, 0.0)
                              : std::exp2(static_cast<double>(stride) / kFinestPerDoubling);
    for (std::size_t at = 0; at < kFinestPerDoubling; at += 2 * stride)
      fractions[at + stride] = fractions[at] * factor;
  }
  return fractions;
}();

SKETCHCAR_CPU_CLONES void add_counts(std::span<const double> more, double sign, double* __restrict counts) {
  for (std::size_t i = 0; i < more.size(); ++i) counts[i] += sign * more[i];
}

SKETCHCAR_CPU_CLONES void multiply_counts(std::span<double> counts, double factor) {
  for (double& count : counts) count = count == 0 ? 0 : count * factor;
}

SKETCHCAR_CPU_CLONES void divide_counts(std::span<double> counts, double divisor) {
  for (double& count : counts) count = count == 0 ? 0 : count / divisor;
}

Buckets coarsened(const Buckets& fine, int halvings) {
  const auto target = [halvings](int index) { return ((index - 1) >> halvings) + 1; };
  Buckets coarse;
  if (fine.counts.empty()) return coarse;
  coarse.cover(target(fine.first), target(fine.end() - 1) + 1);
  int index = fine.first;
  for (const double count : fine.counts) coarse.counts[target(index++) - coarse.first] += count;
  return coarse;
}

/// The first of `buckets` that reaches past the zero bucket of `layout`.
int first_beyond_zero(const Buckets& buckets, const Histogram& layout) {
  int index = buckets.first;
  while (!layout.is_custom() && index < buckets.end() && layout.bound(index) <= layout.zero_threshold)
    ++index;
  return index;
}

struct ZeroBucket {
  double threshold;
  double count;
};

/// Takes in every bucket that `threshold` reaches, and widens further to the end of one that it would split.
ZeroBucket widened(const Histogram& histogram, double threshold) {
  if (threshold == histogram.zero_threshold) return {threshold, histogram.zero_count};
  ZeroBucket zero{threshold, histogram.zero_count};
  for (const Buckets* side : {&histogram.positive, &histogram.negative}) {
    for (int index = side->first; index < side->end() && histogram.bound(index - 1) < threshold; ++index) {
      if (side->at(index) != 0) zero.threshold = std::max(zero.threshold, histogram.bound(index));
    }
  }
  for (const Buckets* side : {&histogram.positive, &histogram.negative}) {
    for (int index = side->first; index < side->end() && histogram.bound(index - 1) < zero.threshold; ++index)
      zero.count += side->at(index);
  }
  return zero;
}

/// Widens the zero bucket of `histogram` until that of `other` can be the same, and returns the count of
/// that.
double share_zero_bucket(Histogram& histogram, const Histogram& other) {
  ZeroBucket theirs{other.zero_threshold, other.zero_count};
  while (theirs.threshold < histogram.zero_threshold || theirs.threshold > histogram.zero_threshold) {
    if (theirs.threshold < histogram.zero_threshold) theirs = widened(other, histogram.zero_threshold);
    if (theirs.threshold <= histogram.zero_threshold) continue;
    const ZeroBucket ours = widened(histogram, theirs.threshold);
    histogram.zero_threshold = ours.threshold;
    histogram.zero_count = ours.count;
    for (Buckets* side : {&histogram.positive, &histogram.negative}) {
      for (int index = side->first; index < side->end() && histogram.bound(index - 1) < ours.threshold;
           ++index)
        side->counts[index - side->first] = 0;
    }
  }
  return theirs.count;
}

void add_side(const Histogram& layout, const Buckets& more, double sign, Buckets& side) {
  const int first = first_beyond_zero(more, layout);
  if (first == more.end()) return;
  side.cover(first, more.end());
  add_counts(std::span(more.counts).subspan(first - more.first), sign, &side.counts[first - side.first]);
}

bool has_fallen(const Histogram& layout, const Buckets& now, const Buckets& before) {
  for (int index = first_beyond_zero(before, layout); index < before.end(); ++index) {
    if (now.at(index) < before.at(index)) return true;
  }
  return false;
}

bool have_same_bits(double a, double b) {
  return std::bit_cast<std::uint64_t>(a) == std::bit_cast<std::uint64_t>(b);
}

bool have_same_counts(const Buckets& a, const Buckets& b) {
  for (const Buckets* run : {&a, &b}) {
    for (int index = run->first; index < run->end(); ++index) {
      if (a.at(index) != b.at(index) && !have_same_bits(a.at(index), b.at(index))) return false;
    }
  }
  return true;
}

}  // namespace

bool Buckets::has_any() const {
  return std::ranges::any_of(counts, [](double count) { return count != 0; });
}

void Buckets::cover(int from, int to) {
  if (counts.empty()) first = from;
  if (from < first) counts.insert(counts.begin(), first - from, 0);
  first = std::min(first, from);
  if (to > end()) counts.resize(to - first);
}

double Histogram::bound(int index) const {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (is_custom()) {
    if (index < 0) return -kInfinity;
    return index < std::ssize(custom_bounds) ? custom_bounds[index] : kInfinity;
  }
  const std::int64_t finest = std::int64_t{index} << (kFinestSchema - schema);
  // The bucket after the last finite number is for infinity alone.
  constexpr std::int64_t kLastFinite = std::int64_t{std::numeric_limits<double>::max_exponent}
                                       << kFinestSchema;
  if (finest == kLastFinite) return std::numeric_limits<double>::max();
  return std::ldexp(kFractions[finest & (kFinestPerDoubling - 1)],
                    static_cast<int>(finest >> kFinestSchema) + 1);
}

bool Histogram::has_buckets_within_zero() const {
  return std::ranges::any_of(std::array{&positive, &negative}, [this](const Buckets* side) {
    return std::ranges::any_of(std::span(side->counts).first(first_beyond_zero(*side, *this) - side->first),
                               [](double one) { return one != 0; });
  });
}

std::size_t Histogram::memory_bytes() const {
  return sizeof *this + sizeof(double) * (positive.counts.capacity() + negative.counts.capacity() +
                                          custom_bounds.capacity());
}

void Histogram::multiply(double factor) {
  for (double* total : {&zero_count, &count, &sum}) *total *= factor;
  for (Buckets* side : {&positive, &negative}) multiply_counts(side->counts, factor);
}

void Histogram::divide(double divisor) {
  for (double* total : {&zero_count, &count, &sum}) *total /= divisor;
  for (Buckets* side : {&positive, &negative})
    divisor == 0 ? side->counts.clear() : divide_counts(side->counts, divisor);
}

void Histogram::add(const Histogram& other, double sign) {
  if (custom_bounds != other.custom_bounds) {
    Histogram alike = other;
    alike.keep_bounds(custom_bounds);
    keep_bounds(alike.custom_bounds);
    return add(alike, sign);
  }
  const double other_zero_count = share_zero_bucket(*this, other);
  zero_count += sign * other_zero_count;
  count += sign * other.count;
  sum += sign * other.sum;
  if (other.schema < schema) coarsen(other.schema);
  for (const auto side : {&Histogram::positive, &Histogram::negative}) {
    other.schema == schema
        ? add_side(*this, other.*side, sign, this->*side)
        : add_side(*this, coarsened(other.*side, other.schema - schema), sign, this->*side);
  }
}

void Histogram::coarsen(int coarser) {
  if (coarser == schema) return;
  for (Buckets* side : {&positive, &negative}) *side = coarsened(*side, schema - coarser);
  schema = coarser;
}

void Histogram::keep_bounds(const std::vector<double>& others) {
  std::vector<double> kept;
  std::ranges::set_intersection(custom_bounds, others, std::back_inserter(kept));
  Buckets merged{0, std::vector<double>(kept.size() + 1)};
  for (int index = positive.first; index < positive.end(); ++index)
    merged.counts[std::ranges::lower_bound(kept, bound(index)) - kept.begin()] += positive.at(index);
  positive = std::move(merged);
  custom_bounds = std::move(kept);
}

bool Histogram::is_reset_since(const Histogram& previous) const {
  if (count < previous.count || is_custom() != previous.is_custom()) return true;
  if (custom_bounds != previous.custom_bounds) {
    Histogram now = *this;
    Histogram before = previous;
    now.keep_bounds(before.custom_bounds);
    before.keep_bounds(now.custom_bounds);
    return now.is_reset_since(before);
  }
  if (schema > previous.schema || zero_threshold < previous.zero_threshold) return true;
  const ZeroBucket zero = widened(previous, zero_threshold);
  if (zero.threshold != zero_threshold || zero_count < zero.count) return true;
  return has_fallen(*this, positive, coarsened(previous.positive, previous.schema - schema)) ||
         has_fallen(*this, negative, coarsened(previous.negative, previous.schema - schema));
}

bool Histogram::has_same_counts(const Histogram& other) const {
  return schema == other.schema && zero_threshold == other.zero_threshold &&
         custom_bounds == other.custom_bounds && have_same_bits(count, other.count) &&
         have_same_bits(sum, other.sum) && have_same_bits(zero_count, other.zero_count) &&
         have_same_counts(positive, other.positive) && have_same_counts(negative, other.negative);
}

}  // namespace sketchcar
