#include "precompute/chunks/word_loops.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "precompute/encoding/byte_stream.h"

// Highway compiles this file once for each kind of processor.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "precompute/chunks/word_loops.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace sketchcar::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<std::uint64_t, kSpareWords> kWords;
constexpr hn::CappedTag<double, kSpareWords> kValues;

#if HWY_TARGET != HWY_SCALAR
/// Eight offsets fill `width` bytes. Each lane takes the two 32-bit halves in which its offset lies.
void unpack_eights(const std::uint8_t* packed, std::size_t eights, unsigned width, std::uint64_t reference,
                   std::uint64_t* out) {
  const hn::Repartition<std::uint32_t, decltype(kWords)> halves;
  const hn::Repartition<std::uint8_t, decltype(kWords)> bytes;
  const auto mask = hn::Set(kWords, (std::uint64_t{1} << width) - 1);
  const auto references = hn::Set(kWords, reference);
  for (std::size_t first = 0; first < 8; first += hn::Lanes(kWords)) {
    const auto bits = hn::Add(
        hn::BitCast(kWords, hn::Mul(hn::BitCast(halves, hn::Iota(kWords, 0)), hn::Set(halves, width))),
        hn::Set(kWords, first * width % 8));
    const auto lower = hn::ShiftRight<5>(bits);
    const auto both = hn::Or(lower, hn::ShiftLeft<32>(hn::Add(lower, hn::Set(kWords, 1))));
    const auto picks = hn::IndicesFromVec(halves, hn::BitCast(halves, both));
    const auto shifts = hn::And(bits, hn::Set(kWords, 31));
    const std::uint8_t* from = packed + first * width / 8;
    for (std::size_t i = 0; i < eights; ++i, from += width) {
      const auto picked = hn::TableLookupLanes(hn::BitCast(halves, hn::LoadU(bytes, from)), picks);
      const auto offsets = hn::And(hn::Shr(hn::BitCast(kWords, picked), shifts), mask);
      hn::StoreU(hn::Add(offsets, references), kWords, out + 8 * i + first);
    }
  }
}
#endif

void unpack(const std::uint8_t* packed, std::size_t count, unsigned width, std::uint64_t reference,
            std::uint64_t* out) {
  if (width == 0) {
    for (std::size_t i = 0; i < count; i += hn::Lanes(kWords))
      hn::StoreU(hn::Set(kWords, reference), kWords, out + i);
    return;
  }
#if HWY_TARGET != HWY_SCALAR
  if (width <= 32) {
    // The loads for one eight reach this far, so those for the last few work on a copy.
    constexpr std::size_t kReach = 64;
    const std::size_t size = (count * width + 7) / 8;
    const std::size_t in_place = size < kReach ? 0 : static_cast<unsigned>(size - kReach) / width + 1;
    unpack_eights(packed, in_place, width, reference, out);
    std::array<std::uint8_t, 2 * kReach> rest{};
    std::memcpy(rest.data(), packed + in_place * width, size - in_place * width);
    return unpack_eights(rest.data(), (count + 7) / 8 - in_place, width, reference, out + 8 * in_place);
  }
#endif
  const std::uint64_t mask = ~std::uint64_t{0} >> (64 - width);
  for (std::size_t i = 0; i < count; ++i)
    out[i] = ((load_word(packed + i * width / 8) >> (i * width % 8)) & mask) + reference;
}

void add_line(std::uint64_t first, std::uint64_t slope, std::size_t count, std::uint64_t* words) {
  std::array<std::uint64_t, kSpareWords> start{};
  for (std::size_t lane = 0; lane < start.size(); ++lane) start[lane] = first + slope * lane;
  auto line = hn::LoadU(kWords, start.data());
  for (std::size_t i = 0; i < count; i += hn::Lanes(kWords)) {
    hn::StoreU(hn::Add(hn::LoadU(kWords, words + i), line), kWords, words + i);
    line = hn::Add(line, hn::Set(kWords, slope * hn::Lanes(kWords)));
  }
}

/// Adds to each lane the one `kDistance` before it.
template <std::size_t kDistance, typename Vector>
HWY_INLINE Vector with_earlier(Vector sums) {
  if (kDistance >= hn::Lanes(kWords)) return sums;
  const auto earlier =
      hn::And(hn::Iota(kWords, hn::Lanes(kWords) - kDistance), hn::Set(kWords, hn::Lanes(kWords) - 1));
  const auto moved = hn::TableLookupLanes(sums, hn::IndicesFromVec(kWords, earlier));
  return hn::Add(sums, hn::IfThenZeroElse(hn::FirstN(kWords, kDistance), moved));
}

void add_up_steps(std::uint64_t first, std::size_t count, std::uint64_t* words) {
  const auto last_lane = hn::IndicesFromVec(kWords, hn::Set(kWords, hn::Lanes(kWords) - 1));
  auto before = hn::Set(kWords, first);
  for (std::size_t i = 0; i < count; i += hn::Lanes(kWords)) {
    const auto steps = hn::LoadU(kWords, words + i);
    const auto sums = with_earlier<4>(with_earlier<2>(with_earlier<1>(steps)));
    hn::StoreU(hn::Add(hn::Sub(sums, steps), before), kWords, words + i);
    before = hn::Add(before, hn::TableLookupLanes(sums, last_lane));
  }
}

void values_of_digits(const std::uint64_t* words, std::size_t count, double scale, double* out) {
  const auto rounder = hn::Set(kValues, kRounder);
  const bool is_scaled = scale != 1;
  for (std::size_t i = 0; i < count; i += hn::Lanes(kWords)) {
    const auto bits = hn::Add(hn::LoadU(kWords, words + i), hn::BitCast(kWords, rounder));
    const auto whole = hn::Sub(hn::BitCast(kValues, bits), rounder);
    hn::StoreU(is_scaled ? hn::Div(whole, hn::Set(kValues, scale)) : whole, kValues, out + i);
  }
}

void values_of_bits(const std::uint64_t* words, std::size_t count, unsigned shift, double* out) {
  for (std::size_t i = 0; i < count; i += hn::Lanes(kWords)) {
    const auto bits = hn::ShiftLeftSame(hn::LoadU(kWords, words + i), static_cast<int>(shift));
    hn::StoreU(hn::BitCast(kValues, bits), kValues, out + i);
  }
}

void add_to_bits(const std::uint64_t* corrections, std::size_t count, double* values) {
  for (std::size_t i = 0; i < count; i += hn::Lanes(kWords)) {
    const auto bits = hn::BitCast(kWords, hn::LoadU(kValues, values + i));
    hn::StoreU(hn::BitCast(kValues, hn::Add(bits, hn::LoadU(kWords, corrections + i))), kValues, values + i);
  }
}

}  // namespace sketchcar::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sketchcar {

HWY_EXPORT(unpack);
HWY_EXPORT(add_line);
HWY_EXPORT(add_up_steps);
HWY_EXPORT(values_of_digits);
HWY_EXPORT(values_of_bits);
HWY_EXPORT(add_to_bits);

void unpack_offsets(const std::uint8_t* packed, std::size_t count, unsigned width, std::uint64_t reference,
                    std::uint64_t* out) {
  HWY_DYNAMIC_DISPATCH(unpack)(packed, count, width, reference, out);
}
void add_line(std::uint64_t first, std::uint64_t slope, std::size_t count, std::uint64_t* words) {
  HWY_DYNAMIC_DISPATCH(add_line)(first, slope, count, words);
}
void add_up_steps(std::uint64_t first, std::size_t count, std::uint64_t* words) {
  HWY_DYNAMIC_DISPATCH(add_up_steps)(first, count, words);
}
void values_of_digits(const std::uint64_t* words, std::size_t count, double scale, double* out) {
  HWY_DYNAMIC_DISPATCH(values_of_digits)(words, count, scale, out);
}
void values_of_bits(const std::uint64_t* words, std::size_t count, unsigned shift, double* out) {
  HWY_DYNAMIC_DISPATCH(values_of_bits)(words, count, shift, out);
}
void add_to_bits(const std::uint64_t* corrections, std::size_t count, double* values) {
  HWY_DYNAMIC_DISPATCH(add_to_bits)(corrections, count, values);
}

}  // namespace sketchcar
#endif
