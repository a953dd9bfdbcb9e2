#include "precompute/chunks/bit_packing.h"

#include <algorithm>

#include "promql/model/cpu_dispatch.h"

namespace sketchcar {
namespace {

/// An index and a varint, and a little for being slower to read than an offset.
constexpr std::size_t patch_bits(unsigned width) { return 8 + 8 * ((width + 6) / 7) + 2; }

/// A patch's index, and the number of patches, take one byte where that holds the pack's `count`.
std::uint8_t* write_index(std::uint8_t* out, std::size_t index, std::size_t count) {
  *out++ = static_cast<std::uint8_t>(index);
  if (count > UINT8_MAX) *out++ = static_cast<std::uint8_t>(index >> 8);
  return out;
}

bool are_equal(Words words) {
  return words.size() < 2 || std::memcmp(words.data(), words.data() + 1, words.size_bytes() - 8) == 0;
}

/// The median of a few words, which outliers cannot drag away.
std::uint64_t typical_word(Words words) {
  std::array<std::int64_t, 7> picks{};
  for (std::size_t i = 0; i < picks.size(); ++i) {
    picks[i] = static_cast<std::int64_t>(words[(2 * i + 1) * words.size() / (2 * picks.size())]);
  }
  std::sort(picks.begin(), picks.end());
  return static_cast<std::uint64_t>(picks[picks.size() / 2]);
}

/// Weighs each width for the distances from `centre` against patching the words that lie further out.
SKETCHCAR_CPU_CLONES PackingPlan plan_around(Words words, std::uint64_t centre) {
  // Neighbours mostly have the same width, and would each wait for the last one's count if they shared it.
  constexpr std::size_t kLanes = 4;
  static_assert(kMaxPackedWords / kLanes < 256);
  std::array<std::array<std::uint8_t, kLanes>, 65> lanes_of_width{};
  std::uint64_t all_distances = 0;
#pragma GCC unroll 4
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::uint64_t distance = zigzag(words[i] - centre);
    ++lanes_of_width[std::bit_width(distance)][i % kLanes];
    all_distances |= distance;
  }
  auto reach = static_cast<unsigned>(std::bit_width(all_distances));
  std::size_t reach_patch_bits = 0;
  std::size_t patches = 0;
  for (unsigned width = reach; width > 0; --width) {
    for (const std::size_t count : lanes_of_width[width]) patches += count * patch_bits(width);
    if (words.size() * (width - 1) + patches < words.size() * reach + reach_patch_bits) {
      reach = width - 1;
      reach_patch_bits = patches;
    }
  }

  std::int64_t lowest = 0;
  std::int64_t highest = 0;
  const std::uint64_t furthest = mask_of(reach);
  for (const std::uint64_t word : words) {
    const auto offset = static_cast<std::int64_t>(zigzag(word - centre) <= furthest ? word - centre : 0);
    lowest = std::min(lowest, offset);
    highest = std::max(highest, offset);
  }
  auto width = static_cast<unsigned>(
      std::bit_width(static_cast<std::uint64_t>(highest) - static_cast<std::uint64_t>(lowest)));
  if (width > kMaxShiftedWidth) width = 64;
  return {centre + static_cast<std::uint64_t>(lowest), width, words.size() * width + reach_patch_bits};
}

SKETCHCAR_CPU_CLONES std::uint8_t* pack(Words words, PackingPlan plan, std::uint8_t* out) {
  const std::uint64_t mask = mask_of(plan.width);
  std::uint64_t pending = 0;
  unsigned pending_bits = 0;
  for (const std::uint64_t word : words) {
    pending |= ((word - plan.reference) & mask) << pending_bits;
    std::memcpy(out, &pending, sizeof pending);
    pending_bits += plan.width;
    out += pending_bits / 8;
    pending = plan.width == 64 ? 0 : pending >> (pending_bits & ~7U);
    pending_bits %= 8;
  }
  return pending_bits == 0 ? out : out + 1;
}

}  // namespace

PackingPlan plan_packing(Words words) {
  if (are_equal(words)) return {.reference = words.empty() ? 0 : words[0]};
  return plan_around(words, typical_word(words));
}

std::uint8_t* write_packed(Words words, const PackingPlan& plan, std::uint8_t* out) {
  out = write_varint(out, zigzag(plan.reference));
  *out++ = static_cast<std::uint8_t>(plan.width);
  if (plan.width != 0) out = pack(words, plan, out);
  std::uint8_t* const patch_count_at = out;
  out = write_index(out, 0, words.size());
  if (plan.bits == words.size() * plan.width) return out;
  std::size_t patch_count = 0;
  const std::uint64_t mask = mask_of(plan.width);
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::uint64_t offset = words[i] - plan.reference;
    if (offset <= mask) continue;
    out = write_varint(write_index(out, i, words.size()), zigzag(offset));
    ++patch_count;
  }
  write_index(patch_count_at, patch_count, words.size());
  return out;
}

void read_packed(ByteReader& in, WordSlice slice, std::uint64_t slope, std::uint64_t* out) {
  std::uint64_t reference = 0;
  unpack_words(read_offsets(in, slice, slope, reference), out + slice.from);
  read_patches(in, slice.count, [=](std::size_t index, std::uint64_t offset) {
    out[index] = reference + slope * index + offset;
  });
}

}  // namespace sketchcar
