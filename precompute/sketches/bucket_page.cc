#include "precompute/sketches/bucket_page.h"

#include <algorithm>

#include "precompute/encoding/byte_stream.h"
#include "promql/model/cpu_dispatch.h"

namespace sketchcar {
namespace {

constexpr std::size_t kSize = BucketPage::kSize;
constexpr std::size_t kHalf = kSize / 2;
/// From this count up, the sparse form needs a varint.
constexpr std::uint64_t kLongCount = 8;

constexpr std::size_t dense_bytes(PageForm form) { return kHalf << (static_cast<unsigned>(form) - 1); }

std::uint8_t* pack_sparse(const BucketPage& page, std::uint8_t* out) {
  std::uint32_t used = 0;
  for (std::size_t i = 0; i < kSize; ++i) used |= static_cast<std::uint32_t>(page.counts[i] != 0) << i;
  std::uint8_t& used_count = *out++;
  for (used_count = 0; used != 0; used &= used - 1, ++used_count) {
    const auto offset = static_cast<unsigned>(std::countr_zero(used));
    const std::uint64_t count = page.counts[offset];
    *out++ = static_cast<std::uint8_t>(offset + kSize * (std::min(count, kLongCount) - 1));
    if (count >= kLongCount) out = write_varint(out, count - kLongCount);
  }
  return out;
}

void merge_sparse(ByteReader& source, Direction direction, BucketPage& page) {
  ByteReader in = source;  // A copy stays in registers.
  const std::uint64_t sign = direction == Direction::kAdd ? 1 : ~std::uint64_t{0};
  std::uint64_t total = 0;
  for (unsigned used = in.byte(); used > 0; --used) {
    const std::uint8_t entry = in.byte();
    std::uint64_t count = entry / kSize + 1;
    if (count == kLongCount) count += in.varint();
    page.counts[entry % kSize] += count * sign;
    total += count;
  }
  page.total += total * sign;
  source = in;
}

template <typename Count>
[[gnu::always_inline]] inline void merge_counts(const std::array<Count, kSize>& counts, Direction direction,
                                                BucketPage& page) {
  std::uint32_t total = 0;
  for (const Count count : counts) total += count;
  if (direction == Direction::kAdd) {
    for (std::size_t i = 0; i < kSize; ++i) page.counts[i] += counts[i];
    page.total += total;
  } else {
    for (std::size_t i = 0; i < kSize; ++i) page.counts[i] -= counts[i];
    page.total -= total;
  }
}

// The counts are copied out first, which tells the compiler that they do not overlap the page.
SKETCHCAR_CPU_CLONES void merge_dense(PageForm form, const std::uint8_t* packed, Direction direction,
                                      BucketPage& page) {
  if (form == PageForm::kShorts) {
    std::array<std::uint16_t, kSize> counts;
    std::memcpy(counts.data(), packed, sizeof counts);
    return merge_counts(counts, direction, page);
  }
  using SixteenBytes = std::uint8_t __attribute__((vector_size(16)));
  std::array<SixteenBytes, 2> halves;
  std::memcpy(halves.data(), packed, kHalf);
  if (form == PageForm::kBytes) {
    std::memcpy(&halves[1], packed + kHalf, kHalf);
  } else {
    halves = {halves[0] & 0xf, halves[0] >> 4};
  }
  merge_counts(std::bit_cast<std::array<std::uint8_t, kSize>>(halves), direction, page);
}

}  // namespace

PageForm BucketPage::best_form() const {
  std::uint64_t all = 0;
  std::size_t sparse_bytes = 1;
  for (const std::uint64_t count : counts) {
    all |= count;
    sparse_bytes += static_cast<std::size_t>(count != 0) + static_cast<std::size_t>(count >= kLongCount) +
                    static_cast<std::size_t>(count >= kLongCount + 0x80);
  }
  if (all > 0xffff) return PageForm::kSparse;
  const PageForm dense = all > 0xff ? PageForm::kShorts : all > 0xf ? PageForm::kBytes : PageForm::kNibbles;
  return 3 * dense_bytes(dense) <= 4 * sparse_bytes ? dense : PageForm::kSparse;
}

std::uint8_t* BucketPage::pack(PageForm form, std::uint8_t* out) const {
  switch (form) {
    case PageForm::kSparse: return pack_sparse(*this, out);
    case PageForm::kNibbles:
      for (std::size_t i = 0; i < kHalf; ++i) {
        *out++ = static_cast<std::uint8_t>(counts[i] | counts[kHalf + i] << 4);
      }
      break;
    case PageForm::kBytes:
      for (const std::uint64_t count : counts) *out++ = static_cast<std::uint8_t>(count);
      break;
    case PageForm::kShorts:
      for (const std::uint64_t count : counts) {
        *out++ = static_cast<std::uint8_t>(count);
        *out++ = static_cast<std::uint8_t>(count >> 8);
      }
      break;
  }
  return out;
}

void BucketPage::merge(PageForm form, ByteReader& in, Direction direction) {
  if (form == PageForm::kSparse) return merge_sparse(in, direction, *this);
  const std::uint8_t* const packed = in.take(dense_bytes(form));
  if (in.ok()) merge_dense(form, packed, direction, *this);
}

}  // namespace sketchcar
