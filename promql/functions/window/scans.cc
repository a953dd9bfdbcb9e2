#include "promql/functions/window/scans.h"

#include <algorithm>
#include <array>
#include <limits>

#include "promql/model/matrix.h"

// Highway compiles this file once for each kind of processor.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "promql/functions/window/scans.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace sketchcar::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Items that lie close together are loaded in a few vectors and shuffled, which beats any gather. Narrow
/// vectors gain only where the items are neighbours.
template <typename Item>
HWY_INLINE void pick_items(std::span<const Item> items, std::span<const std::uint32_t> indices, int shift,
                           Item* out) {
  constexpr std::int64_t kBatch = 8;
  const hn::CappedTag<Item, kBatch> lanes;
  const hn::RebindToUnsigned<decltype(lanes)> words;
  const hn::CappedTag<std::uint32_t, kBatch> halves;
  const auto size = static_cast<std::int64_t>(items.size());
  const auto pick_one = [&](std::size_t i) {
    out[i] = items[std::clamp<std::int64_t>(std::int64_t{indices[i]} + shift, 0, size - 1)];
  };
  std::size_t i = 0;
  for (; i + kBatch <= indices.size(); i += kBatch) {
    const std::int64_t first = std::int64_t{indices[i]} + shift;
    const std::int64_t reach = indices[i + kBatch - 1] - indices[i];
    if (first < 0 || first + reach >= size) [[unlikely]] {
      for (std::int64_t lane = 0; lane < kBatch; ++lane) pick_one(i + lane);
      continue;
    }
    const auto distances = hn::Sub(hn::LoadU(halves, &indices[i]), hn::Set(halves, indices[i]));
    if constexpr (hn::MaxLanes(lanes) == kBatch) {
      if (hn::Lanes(lanes) == kBatch && reach < 4 * kBatch && first + reach + kBatch <= size) {
        const auto places = hn::PromoteTo(words, distances);
        const auto order = hn::IndicesFromVec(lanes, hn::And(places, hn::Set(words, kBatch - 1)));
        auto picked = hn::TableLookupLanes(hn::LoadU(lanes, &items[first]), order);
        for (std::int64_t from = kBatch; from <= reach; from += kBatch) {
          const auto is_there = hn::RebindMask(lanes, hn::Gt(places, hn::Set(words, from - 1)));
          picked = hn::IfThenElse(
              is_there, hn::TableLookupLanes(hn::LoadU(lanes, &items[first + from]), order), picked);
        }
        hn::StoreU(picked, lanes, out + i);
        continue;
      }
    } else if (hn::Lanes(halves) == kBatch && hn::AllTrue(halves, hn::Eq(distances, hn::Iota(halves, 0)))) {
      for (std::size_t lane = 0; lane < kBatch; lane += hn::Lanes(lanes))
        hn::StoreU(hn::LoadU(lanes, &items[first + lane]), lanes, out + i + lane);
      continue;
#if HWY_TARGET != HWY_SCALAR
    } else if (hn::Lanes(halves) == kBatch && first + 2 * kBatch <= size &&
               hn::AllTrue(halves, hn::Eq(distances, hn::ShiftLeft<1>(hn::Iota(halves, 0))))) {
      for (std::size_t lane = 0; lane < kBatch; lane += hn::Lanes(lanes)) {
        const Item* const pairs = &items[first + 2 * lane];
        hn::StoreU(hn::ConcatEven(lanes, hn::LoadU(lanes, pairs + hn::Lanes(lanes)), hn::LoadU(lanes, pairs)),
                   lanes, out + i + lane);
      }
      continue;
#endif
    }
#pragma GCC unroll 8
    for (std::int64_t lane = 0; lane < kBatch; ++lane)
      out[i + lane] = items[std::int64_t{indices[i + lane]} + shift];
  }
  for (; i < indices.size(); ++i) pick_one(i);
}

void pick_values(std::span<const double> items, std::span<const std::uint32_t> indices, int shift,
                 double* out) {
  pick_items(items, indices, shift, out);
}
void pick_times(std::span<const Millis> items, std::span<const std::uint32_t> indices, int shift,
                Millis* out) {
  pick_items(items, indices, shift, out);
}

bool scale_changes(const double* values, std::span<const std::uint32_t> from, const std::uint32_t* to,
                   const double* factors, double near_zero, double* out) {
  const auto scale = [=](auto lanes, std::size_t at, auto first, auto last) HWY_ATTR {
    const hn::RebindToUnsigned<decltype(lanes)> words;
    const auto factor = hn::LoadU(lanes, factors + at);
    const auto is_absent =
        hn::RebindMask(lanes, hn::Eq(hn::BitCast(words, factor), hn::Set(words, kStaleBits)));
    const auto change = hn::Sub(last, first);
    hn::StoreU(hn::IfThenElse(is_absent, factor, hn::Mul(change, factor)), lanes, out + at);
    return hn::AndNot(is_absent, hn::And(hn::Le(first, hn::Mul(change, hn::Set(lanes, near_zero))),
                                         hn::Gt(change, hn::Zero(lanes))));
  };
  std::size_t i = 0;
  bool is_near = false;
#if HWY_TARGET != HWY_SCALAR
  const hn::CappedTag<double, 4> lanes;
  const hn::Repartition<std::uint32_t, decltype(lanes)> indices;
  const std::size_t width = hn::Lanes(lanes);
  const auto gather = [&](const double* items, const std::uint32_t* at) HWY_ATTR {
    HWY_ALIGN std::array<double, 4> picked;
#pragma GCC unroll 4
    for (std::size_t lane = 0; lane < width; ++lane) picked[lane] = items[at[lane]];
    return hn::Load(lanes, picked.data());
  };
  auto near = hn::FirstN(lanes, 0);
  for (; i + 2 * width <= from.size(); i += 2 * width) {
    const auto starts = hn::Sub(hn::LoadU(indices, &from[i]), hn::Set(indices, from[i]));
    const auto ends = hn::Sub(hn::LoadU(indices, to + i), hn::Set(indices, to[i]));
    const auto move_by = [&](auto strides) HWY_ATTR {
      return hn::AllTrue(indices, hn::And(hn::Eq(starts, strides), hn::Eq(ends, strides)));
    };
    const auto scale_both = [&](auto firsts, auto lasts) HWY_ATTR {
      near = hn::Or(near, hn::Or(scale(lanes, i, firsts(0), lasts(0)),
                                 scale(lanes, i + width, firsts(width), lasts(width))));
    };
    const double* const first = values + from[i];
    const double* const end = values + to[i];
    // Steps of one or two scrapes need no gather.
    if (move_by(hn::Iota(indices, 0))) {
      scale_both([&](std::size_t at) HWY_ATTR { return hn::LoadU(lanes, first + at); },
                 [&](std::size_t at) HWY_ATTR { return hn::LoadU(lanes, end - 1 + at); });
    } else if (move_by(hn::ShiftLeft<1>(hn::Iota(indices, 0)))) {
      const auto evens = [&](const double* at) HWY_ATTR {
        return hn::ConcatEven(lanes, hn::LoadU(lanes, at + width), hn::LoadU(lanes, at));
      };
      const auto odds = [&](const double* at) HWY_ATTR {
        return hn::ConcatOdd(lanes, hn::LoadU(lanes, at + width), hn::LoadU(lanes, at));
      };
      scale_both([&](std::size_t at) HWY_ATTR { return evens(first + 2 * at); },
                 [&](std::size_t at) HWY_ATTR { return odds(end - 2 + 2 * at); });
    } else {
      scale_both([&](std::size_t at) HWY_ATTR { return gather(values, &from[i + at]); },
                 [&](std::size_t at) HWY_ATTR { return gather(values - 1, to + i + at); });
    }
  }
  is_near = !hn::AllFalse(lanes, near);
#endif
  for (const hn::CappedTag<double, 1> one; i < from.size(); ++i)
    is_near |=
        !hn::AllFalse(one, scale(one, i, hn::Set(one, values[from[i]]), hn::Set(one, values[to[i] - 1])));
  return is_near;
}

template <bool kIsMax, typename Lanes>
HWY_INLINE double extreme_in(Lanes lanes, const double* values, const double* end) {
  auto best = hn::Set(lanes, (kIsMax ? -1 : 1) * std::numeric_limits<double>::infinity());
  const auto take = [&](const double* at) HWY_ATTR {
    const auto next = hn::LoadU(lanes, at);
    best = hn::IfThenElse(kIsMax ? hn::Gt(next, best) : hn::Lt(next, best), next, best);
  };
  // The last vector overlaps the one before, which does an extreme no harm.
  for (end -= hn::Lanes(lanes); values < end; values += hn::Lanes(lanes)) take(values);
  take(end);
  return hn::GetLane(kIsMax ? hn::MaxOfLanes(lanes, best) : hn::MinOfLanes(lanes, best));
}

template <bool kIsMax>
HWY_INLINE void extremes_in(const double* values, std::span<const std::uint32_t> from,
                            const std::uint32_t* to, double* out) {
  const hn::CappedTag<double, 4> lanes;
  for (std::size_t i = 0; i < from.size(); ++i) {
    if (to[i] >= from[i] + hn::Lanes(lanes)) {
      out[i] = extreme_in<kIsMax>(lanes, values + from[i], values + to[i]);
      // Of zeros with either sign, Prometheus keeps the first.
      if (out[i] == 0) out[i] = *std::find(values + from[i], values + to[i], 0.0);
      continue;
    }
    double best = (kIsMax ? -1 : 1) * std::numeric_limits<double>::infinity();
    for (std::size_t at = from[i]; at < to[i]; ++at)
      best = kIsMax ? std::max(best, values[at]) : std::min(best, values[at]);
    out[i] = best;
  }
}

void find_extremes(bool is_max, const double* values, std::span<const std::uint32_t> from,
                   const std::uint32_t* to, double* out) {
  is_max ? extremes_in<true>(values, from, to, out) : extremes_in<false>(values, from, to, out);
}

void find_falls(std::span<const double> values, std::vector<std::uint32_t>& out) {
  constexpr std::size_t kBatch = 32;
  const hn::CappedTag<double, 8> lanes;
  for (std::size_t first = 1; first < values.size(); first += kBatch) {
    if (first + kBatch <= values.size()) {
      auto falls = hn::FirstN(lanes, 0);
      for (std::size_t i = 0; i < kBatch; i += hn::Lanes(lanes)) {
        const double* const at = values.data() + first + i;
        falls = hn::Or(falls, hn::Lt(hn::LoadU(lanes, at), hn::LoadU(lanes, at - 1)));
      }
      if (hn::AllFalse(lanes, falls)) continue;
    }
    for (std::size_t i = first; i < std::min(first + kBatch, values.size()); ++i) {
      if (values[i] < values[i - 1]) out.push_back(static_cast<std::uint32_t>(i));
    }
  }
}

}  // namespace sketchcar::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sketchcar {

HWY_EXPORT(pick_values);
HWY_EXPORT(pick_times);
HWY_EXPORT(scale_changes);
HWY_EXPORT(find_extremes);
HWY_EXPORT(find_falls);

bool scale_changes(const double* values, std::span<const std::uint32_t> from, const std::uint32_t* to,
                   const double* factors, double near_zero, double* out) {
  return HWY_DYNAMIC_DISPATCH(scale_changes)(values, from, to, factors, near_zero, out);
}
void find_extremes(bool is_max, const double* values, std::span<const std::uint32_t> from,
                   const std::uint32_t* to, double* out) {
  HWY_DYNAMIC_DISPATCH(find_extremes)(is_max, values, from, to, out);
}
void pick(std::span<const double> items, std::span<const std::uint32_t> indices, int shift, double* out) {
  HWY_DYNAMIC_DISPATCH(pick_values)(items, indices, shift, out);
}
void pick(std::span<const Millis> items, std::span<const std::uint32_t> indices, int shift, Millis* out) {
  HWY_DYNAMIC_DISPATCH(pick_times)(items, indices, shift, out);
}
void find_falls(std::span<const double> values, std::vector<std::uint32_t>& out) {
  HWY_DYNAMIC_DISPATCH(find_falls)(values, out);
}

}  // namespace sketchcar
#endif
