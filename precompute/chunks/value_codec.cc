#include "precompute/chunks/value_codec.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "promql/model/cpu_dispatch.h"

namespace sketchcar {
namespace {

using Values = std::span<const double>;

constexpr std::uint8_t kIsBinary = 1;
constexpr std::uint8_t kHasCorrections = 2;

constexpr std::array<double, 19> kPowersOfTen = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8, 1e9,
                                                 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18};

constexpr std::uint64_t kRounderBits = std::bit_cast<std::uint64_t>(kRounder);
constexpr double kDigitsLimit = 0x1p51;

struct Decimal {
  std::uint64_t digits;
  std::uint64_t correction;  // The value's bits less those of digits / scale.
};

Decimal to_decimal(double value, double scale) {
  const double scaled = value * scale;
  const double rounded = (std::abs(scaled) < kDigitsLimit ? scaled : 0) + kRounder;
  return {std::bit_cast<std::uint64_t>(rounded) - kRounderBits,
          std::bit_cast<std::uint64_t>(value) - std::bit_cast<std::uint64_t>((rounded - kRounder) / scale)};
}

/// The number of decimal places that suits a few of the values best, or nothing if they are not decimals.
SKETCHCAR_CPU_CLONES std::optional<unsigned> choose_places(Values values) {
  constexpr std::size_t kMaxProbes = 16;
  // A double takes about 53 bits either way, and the binary form is the quicker one.
  constexpr std::size_t kMaxUsefulBits = 44;
  std::array<double, kMaxProbes> probes{};
  std::size_t count = 0;
  const std::size_t stride = (values.size() / kMaxProbes + 1) | 1;  // Odd, so as not to follow a rhythm.
  for (std::size_t i = 0; i < values.size(); i += stride) {
    if (std::isfinite(values[i])) probes[count++] = values[i];
  }

  std::optional<unsigned> best;
  std::size_t best_bits = std::numeric_limits<std::size_t>::max();
  for (unsigned places = 0; places < kPowersOfTen.size(); ++places) {
    const std::size_t place_bits = count * places * 10 / 3;
    if (place_bits >= best_bits) break;
    std::size_t digit_bits = 0;
    std::size_t correction_bits = 0;
    for (std::size_t i = 0; i < count; ++i) {
      const Decimal decimal = to_decimal(probes[i], kPowersOfTen[places]);
      digit_bits += std::bit_width(zigzag(decimal.digits));
      correction_bits += std::bit_width(zigzag(decimal.correction));
    }
    if (correction_bits == 0 && !best) return places;
    if (digit_bits + correction_bits <= count * kMaxUsefulBits && place_bits + correction_bits < best_bits) {
      best = places;
      best_bits = place_bits + correction_bits;
    }
  }
  return best;
}

/// How many low bits are zero in every number, as they are in what was once a 32-bit float.
unsigned shared_zero_bits(Values values) {
  std::uint64_t all = std::uint64_t{1} << 63;
  for (const double value : values) all |= std::isnan(value) ? 0 : std::bit_cast<std::uint64_t>(value);
  return static_cast<unsigned>(std::countr_zero(all));
}

SKETCHCAR_CPU_CLONES void split_decimal(Values values, double scale, WordArray& words,
                                        WordArray& corrections) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Decimal decimal = to_decimal(values[i], scale);
    words[i] = decimal.digits;
    corrections[i] = decimal.correction;
  }
}

void split_binary(Values values, unsigned shift, WordArray& words, WordArray& corrections) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto bits = std::bit_cast<std::uint64_t>(values[i]);
    words[i] = bits >> shift;
    corrections[i] = bits - (words[i] << shift);
  }
}

}  // namespace

std::uint8_t* write_values(Values values, std::uint8_t* out) {
  WordArray words;
  WordArray correction_array;
  const std::optional<unsigned> places = choose_places(values);
  const unsigned scale = places ? *places : shared_zero_bits(values);
  if (places) {
    split_decimal(values, kPowersOfTen[scale], words, correction_array);
  } else {
    split_binary(values, scale, words, correction_array);
  }
  const Words corrections(correction_array.data(), values.size());
  const PackingPlan plan = plan_packing(corrections);
  const bool has_corrections = plan.bits != 0 || plan.reference != 0;

  *out++ = static_cast<std::uint8_t>((places ? 0 : kIsBinary) | (has_corrections ? kHasCorrections : 0));
  *out++ = static_cast<std::uint8_t>(scale);
  // A counter's line runs through its ends. The noise of a gauge would only tilt it.
  const bool rises = places && values.size() > 1 && std::ranges::is_sorted(values);
  const std::uint64_t gaps = values.size() - 1;
  out = write_column({words.data(), values.size()}, rises ? (words[gaps] - words[0] + gaps / 2) / gaps : 0,
                     out);
  return has_corrections ? write_packed(corrections, plan, out) : out;
}

bool pick_values(ByteReader& in, Picks& picks, double* out) {
  const std::uint8_t flags = in.byte();
  const unsigned places = in.byte();
  return flags == 0 && places < kPowersOfTen.size() && pick_digits(in, picks, kPowersOfTen[places], out);
}

void read_values(ByteReader& in, WordSlice slice, double* out) {
  const std::uint8_t flags = in.byte();
  const unsigned scale = in.byte();
  const bool is_binary = (flags & kIsBinary) != 0;
  if (flags > (kIsBinary | kHasCorrections) || scale >= (is_binary ? 64 : kPowersOfTen.size())) in.fail();

  if (!in.ok()) return;

  WordArray words;
  const std::size_t count = slice.to - slice.from;
  std::fill_n(&words[slice.to - 1], kSpareWords + 1, 0);
  if (is_binary) {
    read_column(in, slice, words.data());
    if (in.ok()) values_of_bits(&words[slice.from], count, scale, out + slice.from);
  } else {
    read_digits(in, slice, kPowersOfTen[scale], out);
  }
  if ((flags & kHasCorrections) != 0) {
    read_packed(in, slice, 0, words.data());
    if (in.ok()) add_to_bits(&words[slice.from], count, out + slice.from);
  }
}

}  // namespace sketchcar
