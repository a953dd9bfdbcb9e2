#pragma once

#include <array>
#include <cstdint>

namespace sketchcar {

class ByteReader;

/// How a page's counts are stored.
enum class PageForm : std::uint8_t {
  /// A byte for the number of buckets in use. For each, a byte of its offset + 32 * min(count - 1, 7), and
  /// from a count of 8 up, a varint of count - 8.
  kSparse = 0,
  kNibbles = 1,  ///< 16 bytes: the first 16 counts in their low halves, the rest in their high halves.
  kBytes = 2,    ///< 32 bytes.
  kShorts = 3,   ///< 32 little-endian pairs of bytes.
};

enum class Direction { kAdd, kRemove };

/// The counts of the buckets whose keys run from id * kSize.
struct BucketPage {
  static constexpr unsigned kOffsetBits = 5;
  static constexpr std::size_t kSize = std::size_t{1} << kOffsetBits;
  static constexpr std::size_t kMaxPackedBytes = 1 + kSize * 11;

  std::int32_t id = 0;
  std::uint64_t total = 0;
  std::array<std::uint64_t, kSize> counts{};

  /// The smallest form, or a dense one that comes close, since those merge several times faster.
  PageForm best_form() const;
  /// Requires that the counts fit `form`. Returns the end of what it wrote.
  std::uint8_t* pack(PageForm form, std::uint8_t* out) const;
  /// Adds or removes what pack() wrote. Fails `in` if that is cut short.
  void merge(PageForm form, ByteReader& in, Direction direction);
};

}  // namespace sketchcar
