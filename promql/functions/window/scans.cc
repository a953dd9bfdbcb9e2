#include "promql/functions/window/scans.h"

#include <algorithm>
#include <array>
#include <limits>

// Highway compiles this file once for each kind of processor.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "promql/functions/window/scans.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace sketchcar::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// For steps that are about as many as the times. Each time is compared with a vector of steps at once.
void count_few_times(std::span<const Millis> times, const Grid& grid, std::uint32_t* out) {
  constexpr std::size_t kBatch = 4;
  const hn::CappedTag<Millis, 8> lanes;
  const hn::Rebind<std::uint32_t, decltype(lanes)> counts;
  const hn::RebindToUnsigned<decltype(lanes)> words;
  std::array<Millis, 8> start{};
  for (std::size_t lane = 0; lane < start.size(); ++lane) start[lane] = grid.at(lane) + 1;
  auto after = hn::LoadU(lanes, start.data());
  const Millis stride = grid.step * static_cast<Millis>(hn::Lanes(lanes));
  const std::size_t steps = grid.count;
  Millis last = grid.at(hn::Lanes(lanes) - 1);
  std::size_t passed = 0;  // So many times are at or before every step from here on.
  for (std::size_t step = 0; step < steps; step += hn::Lanes(lanes), last += stride) {
    auto count = hn::Set(lanes, static_cast<Millis>(passed));
    const auto compare = [&](Millis time) HWY_ATTR {
      count = hn::IfThenElse(hn::Gt(after, hn::Set(lanes, time)), hn::Add(count, hn::Set(lanes, 1)), count);
    };
    for (;; passed += kBatch) {
      if (passed + kBatch > times.size()) [[unlikely]] {
        for (std::size_t i = passed; i < times.size(); ++i) compare(times[i]);
        break;
      }
#pragma GCC unroll 4
      for (std::size_t i = 0; i < kBatch; ++i) compare(times[passed + i]);
      if (times[passed + kBatch - 1] > last) break;
    }
    hn::StoreU(hn::TruncateTo(counts, hn::BitCast(words, count)), counts, out + step);
    after = hn::Add(after, hn::Set(lanes, stride));
  }
}

/// Scrapes are regular, so each count is guessed from an earlier one, and put right by comparing the few
/// times around the guess. That one lies some steps back, so that the processor can overlap the steps
/// between.
void count_times_until(std::span<const Millis> times, const Grid& grid, std::uint32_t* out) {
  if (grid.count >= 8 && times.size() <= 3 * grid.count) return count_few_times(times, grid, out);
  constexpr std::size_t kBack = 8;
  constexpr std::int64_t kCompared = 8;
  const hn::CappedTag<Millis, kCompared> lanes;
  const auto size = static_cast<std::int64_t>(times.size());
  const Grid steps = grid;
  std::size_t step = 0;
  for (; step < steps.count && (size == 0 || steps.at(step) < times.front()); ++step) out[step] = 0;
  std::int64_t stride = 0;
  for (Millis time = steps.at(step); step < steps.count && time < times.back(); ++step, time += steps.step) {
    const std::int64_t earlier = step >= kBack ? out[step - kBack] : 0;
    if (size >= kCompared) {
      const std::int64_t from =
          std::clamp<std::int64_t>(earlier + stride - kCompared / 2, 0, size - kCompared);
      std::int64_t later = 0;
      for (std::size_t i = 0; i < kCompared; i += hn::Lanes(lanes)) {
        const auto compared = hn::LoadU(lanes, times.data() + from + i);
        later += static_cast<std::int64_t>(hn::CountTrue(lanes, hn::Gt(compared, hn::Set(lanes, time))));
      }
      out[step] = static_cast<std::uint32_t>(from + kCompared - later);
      if (later > 0 && later < kCompared) [[likely]]
        continue;
    }
    // The answer is near, so the search widens from the last one.
    const std::int64_t from = step > 0 ? out[step - 1] : 0;
    std::int64_t reach = kCompared;
    while (from + reach < size && times[from + reach] <= time) reach *= 4;
    const auto end = times.begin() + std::min(from + reach, size);
    out[step] = static_cast<std::uint32_t>(std::upper_bound(times.begin() + from, end, time) - times.begin());
    // A near miss is mostly chance.
    const std::int64_t miss = out[step] - earlier - stride;
    stride += std::abs(miss) > kCompared ? miss : miss / 3;
  }
  std::fill(out + step, out + steps.count, static_cast<std::uint32_t>(size));
}

/// Items that lie close together are loaded in a few vectors and shuffled, which beats any gather.
template <typename Item>
HWY_INLINE void pick_items(std::span<const Item> items, std::span<const std::uint32_t> indices, int shift,
                           Item* out) {
  const hn::CappedTag<Item, 8> lanes;
  const hn::RebindToUnsigned<decltype(lanes)> words;
  const hn::Rebind<std::uint32_t, decltype(lanes)> halves;
  const auto width = static_cast<std::int64_t>(hn::Lanes(lanes));
  const auto size = static_cast<std::int64_t>(items.size());
  const auto pick_one = [&](std::size_t i) {
    out[i] = items[std::clamp<std::int64_t>(std::int64_t{indices[i]} + shift, 0, size - 1)];
  };
  std::size_t i = 0;
  for (; i + width <= indices.size(); i += width) {
    const std::int64_t first = std::int64_t{indices[i]} + shift;
    const std::int64_t reach = indices[i + width - 1] - indices[i];
    if (first < 0 || first + reach + width > size) [[unlikely]] {
      for (std::int64_t lane = 0; lane < width; ++lane) pick_one(i + lane);
    } else if (reach >= 4 * width) {
#pragma GCC unroll 8
      for (std::int64_t lane = 0; lane < width; ++lane)
        out[i + lane] = items[std::int64_t{indices[i + lane]} + shift];
    } else {
      const auto places =
          hn::PromoteTo(words, hn::Sub(hn::LoadU(halves, &indices[i]), hn::Set(halves, indices[i])));
      const auto order = hn::IndicesFromVec(lanes, hn::And(places, hn::Set(words, width - 1)));
      auto picked = hn::TableLookupLanes(hn::LoadU(lanes, &items[first]), order);
      for (std::int64_t from = width; from <= reach; from += width) {
        const auto is_there = hn::RebindMask(lanes, hn::Gt(places, hn::Set(words, from - 1)));
        picked = hn::IfThenElse(is_there, hn::TableLookupLanes(hn::LoadU(lanes, &items[first + from]), order),
                                picked);
      }
      hn::StoreU(picked, lanes, out + i);
    }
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

double greatest_of(std::span<const double> values, double sign) {
  const hn::CappedTag<double, 8> lanes;
  const std::size_t width = hn::Lanes(lanes);
  double best = -std::numeric_limits<double>::infinity();
  std::size_t i = 0;
  if (values.size() >= 4 * width) {
    const auto better = [&](auto held, std::size_t at) HWY_ATTR {
      const auto next = hn::Mul(hn::LoadU(lanes, &values[at]), hn::Set(lanes, sign));
      return hn::IfThenElse(hn::Gt(next, held), next, held);
    };
    auto a = hn::Set(lanes, best);
    auto b = a;
    auto c = a;
    auto d = a;
    for (; i + 4 * width <= values.size(); i += 4 * width) {
      a = better(a, i);
      b = better(b, i + width);
      c = better(c, i + 2 * width);
      d = better(d, i + 3 * width);
    }
    best = hn::GetLane(hn::MaxOfLanes(lanes, hn::Max(hn::Max(a, b), hn::Max(c, d))));
  }
  for (; i < values.size(); ++i) best = std::max(best, sign * values[i]);
  return best;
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

HWY_EXPORT(count_times_until);
HWY_EXPORT(pick_values);
HWY_EXPORT(pick_times);
HWY_EXPORT(greatest_of);
HWY_EXPORT(find_falls);

double greatest_of(std::span<const double> values, double sign) {
  return HWY_DYNAMIC_DISPATCH(greatest_of)(values, sign);
}
void pick(std::span<const double> items, std::span<const std::uint32_t> indices, int shift, double* out) {
  HWY_DYNAMIC_DISPATCH(pick_values)(items, indices, shift, out);
}
void pick(std::span<const Millis> items, std::span<const std::uint32_t> indices, int shift, Millis* out) {
  HWY_DYNAMIC_DISPATCH(pick_times)(items, indices, shift, out);
}
void count_times_until(std::span<const Millis> times, const Grid& grid, std::uint32_t* out) {
  HWY_DYNAMIC_DISPATCH(count_times_until)(times, grid, out);
}
void find_falls(std::span<const double> values, std::vector<std::uint32_t>& out) {
  HWY_DYNAMIC_DISPATCH(find_falls)(values, out);
}

}  // namespace sketchcar
#endif
