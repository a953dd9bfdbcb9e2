#include "precompute/sketches/kll.h"

#include <algorithm>
#include <cmath>

#include "precompute/sketches/bounds.h"
#include "precompute/sketches/packing.h"
#include "precompute/sketches/seeding.h"
#include "promql/functions/statistics.h"

namespace sketchcar {
namespace {

/// Merges `count` sorted items into sorted `into`, from the back so that it needs no other room.
template <typename T, typename ItemAt, typename IsLess>
void merge_sorted(std::vector<T>& into, std::size_t count, ItemAt item_at, IsLess is_less) {
  std::size_t held = into.size();
  into.resize(held + count);
  for (std::size_t out = into.size(); count > 0;) {
    const T next = item_at(count - 1);
    if (held > 0 && is_less(next, into[held - 1])) {
      into[--out] = into[--held];
    } else {
      into[--out] = next;
      --count;
    }
  }
}

void read_level(ByteReader& in, std::vector<double>& values) {
  const std::uint64_t size = in.varint();
  if (size > in.remaining() / sizeof(double)) in.fail();
  values.resize(in.ok() ? size : 0);
  if (!values.empty()) std::memcpy(values.data(), in.take(size * sizeof(double)), size * sizeof(double));
}

}  // namespace

KllSketch::KllSketch(std::uint32_t k, std::uint64_t seed)
    : nominal_rank_error_(local_error({.family = Family::kKll, .k = k, .delta = kKllDelta})->epsilon) {
  // The rank error's constants were measured for these capacities, and for compacting only when all is full.
  for (double size = k; capacities_.size() < 64; size *= 2.0 / 3) {
    capacities_.push_back(std::max<std::size_t>(kLeastKllK, static_cast<std::size_t>(std::lround(size))));
  }
  restart(seed);
}

void KllSketch::restart(std::uint64_t seed) {
  for (std::vector<double>& level : levels_) level.clear();
  height_ = held_ = capacity_ = 0;
  count_ = not_finite_ = most_displaced_ = 0;
  coins_ = seed;
  grow_to(1);
}

void KllSketch::grow_to(std::size_t height) {
  for (; height_ < height; ++height_) capacity_ += capacities_[height_];
  if (levels_.size() < height_) levels_.resize(height_);
}

void KllSketch::add(double value) {
  if (!std::isfinite(value)) [[unlikely]] {
    not_finite_ += is_absent(value) ? 0 : 1;
    return;
  }
  levels_[0].push_back(value);
  ++count_;
  if (++held_ > capacity_) compact_until_it_fits();
}

void KllSketch::sort_inputs() {
  if (!std::is_sorted(levels_[0].begin(), levels_[0].end())) std::sort(levels_[0].begin(), levels_[0].end());
}

void KllSketch::merge_into(std::size_t level, std::span<const double> sorted) {
  merge_sorted(levels_[level], sorted.size(), [&](std::size_t i) { return sorted[i]; }, std::less());
  held_ += sorted.size();
}

void KllSketch::compact_until_it_fits() {
  while (held_ > capacity_) {
    std::size_t level = 0;
    while (levels_[level].size() < capacity_of(level)) ++level;
    compact(level);
  }
}

void KllSketch::compact(std::size_t level) {
  if (level == 0) sort_inputs();
  grow_to(level + 2);
  std::vector<double>& values = levels_[level];
  // The data joins in, so that sketches which share a seed do not all lean the same way.
  coins_ = derive_seed(coins_, std::bit_cast<std::uint64_t>(values.back()));
  const std::size_t staying = values.size() % 2;
  moving_.clear();
  for (std::size_t i = staying + (coins_ & 1); i < values.size(); i += 2) moving_.push_back(values[i]);
  held_ -= values.size() - staying;
  values.resize(staying);
  merge_into(level + 1, moving_);
  most_displaced_ += std::uint64_t{1} << level;
}

void KllSketch::pack(std::string& out) {
  if (empty()) return;
  sort_inputs();
  append_varint(out, not_finite_);
  append_varint(out, most_displaced_);
  append_varint(out, height_);
  for (std::size_t level = 0; level < height_; ++level) {
    append_varint(out, levels_[level].size());
    append_raw(out, std::span<const double>(levels_[level]));
  }
}

void KllSketch::add_packed(std::string_view packed) {
  if (packed.empty()) return;
  ByteReader in(packed);
  not_finite_ += in.varint();
  most_displaced_ += in.varint();
  const std::size_t height = in.varint();
  grow_to(height);
  sort_inputs();
  for (std::size_t level = 0; level < height; ++level) {
    read_level(in, moving_);
    merge_into(level, moving_);
    count_ += moving_.size() << level;
  }
  compact_until_it_fits();
}

Status KllSketch::check_packed(std::string_view packed) const {
  if (packed.empty()) return {};
  ByteReader in(packed);
  const std::uint64_t not_finite = in.varint();
  const std::uint64_t most_displaced = in.varint();
  const std::uint64_t height = in.varint();
  if (height == 0 || height > kMostLevels || (height > 1) != (most_displaced > 0)) in.fail();
  std::size_t held = 0;
  std::size_t capacity = 0;
  std::vector<double> values;
  for (std::size_t level = 0; level < height && in.ok(); ++level) {
    read_level(in, values);
    const bool is_finite = std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
    if (!is_finite || !std::ranges::is_sorted(values)) in.fail();
    held += values.size();
    capacity += capacities_[level];
  }
  if (in.ok() && in.remaining() == 0 && held <= capacity && (held > 0 || not_finite > 0)) return {};
  return Error{ErrorCode::kCorrupt, "a KLL sketch is damaged"};
}

void KllSketch::rank_all() {
  sort_inputs();
  ranked_.clear();
  for (std::size_t level = 0; level < height_; ++level) {
    const std::vector<double>& values = levels_[level];
    merge_sorted(
        ranked_, values.size(), [&](std::size_t i) { return Weighted{values[i], std::uint64_t{1} << level}; },
        [](const Weighted& a, const Weighted& b) { return a.value < b.value; });
  }
}

Result<double> KllSketch::quantile(double phi) {
  if (const std::optional<double> fixed = quantile_out_of_range(phi)) return *fixed;
  if (not_finite_ > 0) return Error{ErrorCode::kInexact, "a KLL sketch met a value that is not finite"};
  rank_all();
  std::size_t at = 0;
  std::uint64_t before = 0;
  const auto advance_to = [&](std::uint64_t rank) {
    while (before + ranked_[at].weight <= rank) before += ranked_[at++].weight;
    return ranked_[at].value;
  };
  const QuantileRanks ranks(phi, count_);
  const double lower = advance_to(ranks.lower);
  return ranks.blend(lower, advance_to(ranks.upper));
}

Doubt KllSketch::doubt() const {
  if (most_displaced_ == 0) return {};
  const double certain = static_cast<double>(most_displaced_) / static_cast<double>(count_ - 1);
  return certain <= nominal_rank_error_ ? Doubt{certain, 0} : Doubt{nominal_rank_error_, kKllDelta};
}

}  // namespace sketchcar
