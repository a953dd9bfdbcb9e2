#include "precompute/chunks/word_loops.h"

#include <algorithm>
#include <array>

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

using Words = decltype(hn::Zero(kWords));

HWY_INLINE Words line_from(std::uint64_t first, std::uint64_t slope) {
  // The lanes' numbers have three bits, and not every processor multiplies whole words.
  const Words lanes = hn::Iota(kWords, 0);
  Words line = hn::Set(kWords, first);
  for (const std::uint64_t bit : {1, 2, 4})
    line = hn::Add(
        line, hn::IfThenElseZero(hn::TestBit(lanes, hn::Set(kWords, bit)), hn::Set(kWords, bit * slope)));
  return line;
}

/// Gives `store` each index that starts a vector, with the words from there on.
template <typename Store>
HWY_INLINE void unpack(Offsets offsets, Store store) {
  const std::size_t lanes = hn::Lanes(kWords);
  const unsigned width = offsets.width;
  if (width == 0) {
    Words line = line_from(offsets.first, offsets.slope);
    for (std::size_t i = 0; i < offsets.count; i += lanes) {
      store(i, line);
      line = hn::Add(line, hn::Set(kWords, lanes * offsets.slope));
    }
    return;
  }
#if HWY_TARGET != HWY_SCALAR
  // Eight offsets fill `width` bytes, so a vector finds its offsets in the same places of each eight.
  const auto unpack_with = [&](std::size_t first, Words shifts, auto load) HWY_ATTR {
    const Words mask = hn::Set(kWords, mask_of(width));
    Words line = line_from(offsets.first + first * offsets.slope, offsets.slope);
    const std::uint8_t* from = offsets.packed + first * width / 8;
#pragma GCC unroll 2
    for (std::size_t eight = 0; eight < offsets.count; eight += 8, from += width) {
      store(eight + first, hn::Add(hn::And(hn::Shr(hn::BitCast(kWords, load(from)), shifts), mask), line));
      line = hn::Add(line, hn::Set(kWords, 8 * offsets.slope));
    }
  };
  const hn::Repartition<std::uint8_t, decltype(kWords)> bytes;
  // Shuffling within 16 bytes is the cheapest. What a lane takes from past those lies above its offset.
  if (lanes * width + 7 <= 128 && width <= 56 && lanes < 8) {
    for (std::size_t first = 0; first < 8; first += lanes) {
      const Words bits = line_from(first * width % 8, width);
      const auto lowest = hn::And(hn::Iota(bytes, 0), hn::Set(bytes, 8));
      const auto starts = hn::TableLookupBytes(hn::BitCast(bytes, hn::ShiftRight<3>(bits)), lowest);
      const auto picks =
          hn::And(hn::Add(starts, hn::And(hn::Iota(bytes, 0), hn::Set(bytes, 7))), hn::Set(bytes, 15));
      unpack_with(first, hn::And(bits, hn::Set(kWords, 7)), [&](const std::uint8_t* from) HWY_ATTR {
        return hn::TableLookupBytes(hn::LoadDup128(bytes, from), picks);
      });
    }
    return;
  }
  // Each lane takes the two 32-bit halves in which its offset lies.
  if (width <= 32) {
    const hn::Repartition<std::uint32_t, decltype(kWords)> halves;
    for (std::size_t first = 0; first < 8; first += lanes) {
      const Words bits = line_from(first * width % 8, width);
      const Words lower = hn::ShiftRight<5>(bits);
      const Words both = hn::Or(lower, hn::ShiftLeft<32>(hn::Add(lower, hn::Set(kWords, 1))));
      const auto picks = hn::IndicesFromVec(halves, hn::BitCast(halves, both));
      unpack_with(first, hn::And(bits, hn::Set(kWords, 31)), [&](const std::uint8_t* from) HWY_ATTR {
        return hn::TableLookupLanes(hn::BitCast(halves, hn::LoadU(bytes, from)), picks);
      });
    }
    return;
  }
#endif
  std::array<std::uint64_t, kSpareWords> words{};
  for (std::size_t first = 0; first < offsets.count; first += lanes) {
    for (std::size_t i = first; i < std::min(first + lanes, offsets.count); ++i)
      words[i - first] = offsets.on_line(i) + offsets.offset(i);
    store(first, hn::LoadU(kWords, words.data()));
  }
}

/// Divides whole numbers by a power of ten. One correction of the product with the inverse rounds it as a
/// division would (Brisebarre, Muller and Raina, 2004), in a third of the time.
template <typename Values>
HWY_INLINE Values divided(Values whole, double scale, [[maybe_unused]] double inverse) {
#if HWY_NATIVE_FMA
  const Values near = hn::Mul(whole, hn::Set(kValues, inverse));
  return hn::MulAdd(hn::NegMulAdd(near, hn::Set(kValues, scale), whole), hn::Set(kValues, inverse), near);
#else
  return hn::Div(whole, hn::Set(kValues, scale));
#endif
}

void unpack_words(const Offsets& offsets, std::uint64_t* out) {
  unpack(offsets, [out](std::size_t at, Words words) HWY_ATTR { hn::StoreU(words, kWords, out + at); });
}

void unpack_digits(const Offsets& offsets, double scale, double* out) {
  Offsets rounded = offsets;
  rounded.first += std::bit_cast<std::uint64_t>(kRounder);
  const auto whole = [](Words words) HWY_ATTR {
    return hn::Sub(hn::BitCast(kValues, words), hn::Set(kValues, kRounder));
  };
  if (scale == 1) {
    unpack(rounded,
           [=](std::size_t at, Words words) HWY_ATTR { hn::StoreU(whole(words), kValues, out + at); });
  } else {
    const double inverse = 1 / scale;
    unpack(rounded, [=](std::size_t at, Words words)
                        HWY_ATTR { hn::StoreU(divided(whole(words), scale, inverse), kValues, out + at); });
  }
}

void draw_line(std::size_t first, std::span<const LinePiece> pieces, std::uint64_t slope,
               std::uint64_t* words) {
  const Words ramp = line_from(0, slope);
  const Words stride = hn::Set(kWords, hn::Lanes(kWords) * slope);
  for (const LinePiece piece : pieces) {
    Words line = hn::Add(ramp, hn::Set(kWords, piece.level + slope * first));
    for (; first < piece.end; first += hn::Lanes(kWords), line = hn::Add(line, stride))
      hn::StoreU(line, kWords, words + first);
    first = piece.end;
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
  const double inverse = 1 / scale;
  for (std::size_t i = 0; i < count; i += hn::Lanes(kWords)) {
    const auto bits = hn::Add(hn::LoadU(kWords, words + i), hn::BitCast(kWords, rounder));
    const auto whole = hn::Sub(hn::BitCast(kValues, bits), rounder);
    hn::StoreU(divided(whole, scale, inverse), kValues, out + i);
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

HWY_EXPORT(unpack_words);
HWY_EXPORT(unpack_digits);
HWY_EXPORT(draw_line);
HWY_EXPORT(add_up_steps);
HWY_EXPORT(values_of_digits);
HWY_EXPORT(values_of_bits);
HWY_EXPORT(add_to_bits);

void unpack_words(const Offsets& offsets, std::uint64_t* out) {
  HWY_DYNAMIC_DISPATCH(unpack_words)(offsets, out);
}
void unpack_digits(const Offsets& offsets, double scale, double* out) {
  HWY_DYNAMIC_DISPATCH(unpack_digits)(offsets, scale, out);
}
void draw_line(std::size_t first, std::span<const LinePiece> pieces, std::uint64_t slope,
               std::uint64_t* words) {
  HWY_DYNAMIC_DISPATCH(draw_line)(first, pieces, slope, words);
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
