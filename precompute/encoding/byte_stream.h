#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace sketchcar {

static_assert(std::endian::native == std::endian::little, "Stored words are copied as they lie in memory.");

/// Maps two's complement 0, -1, 1, -2 to 0, 1, 2, 3, so that small magnitudes make short varints.
constexpr std::uint64_t zigzag(std::uint64_t value) { return (value << 1) ^ (0 - (value >> 63)); }
constexpr std::uint64_t unzigzag(std::uint64_t value) { return (value >> 1) ^ (0 - (value & 1)); }

constexpr std::size_t kMaxVarintBytes = 10;

/// Writes seven bits a byte, lowest first, as Protobuf does. Returns the end of what it wrote.
inline std::uint8_t* write_varint(std::uint8_t* out, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<std::uint8_t>(value | 0x80);
  *out++ = static_cast<std::uint8_t>(value);
  return out;
}

inline std::uint64_t load_word(const std::uint8_t* at) {
  std::uint64_t word = 0;
  std::memcpy(&word, at, sizeof word);
  return word;
}

/// Reads bytes that may be damaged. After a failure every read gives zero, so one check at the end is enough.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes)
      : at_(reinterpret_cast<const std::uint8_t*>(bytes.data())), end_(at_ + bytes.size()) {}

  bool ok() const { return is_ok_; }
  std::size_t remaining() const { return static_cast<std::size_t>(end_ - at_); }

  void fail() {
    is_ok_ = false;
    at_ = end_;
  }
  std::uint8_t byte() {
    if (at_ != end_) [[likely]] {
      return *at_++;
    }
    fail();
    return 0;
  }
  std::uint64_t varint() {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const std::uint64_t next = byte();
      value |= (next & 0x7f) << shift;
      if (next < 0x80) return value;
    }
    fail();
    return 0;
  }
  /// Steps over `count` bytes and returns their start. Check ok() before reading them.
  const std::uint8_t* take(std::size_t count) {
    const std::uint8_t* const start = at_;
    if (count > remaining()) [[unlikely]] {
      fail();
    } else {
      at_ += count;
    }
    return start;
  }

 private:
  const std::uint8_t* at_;
  const std::uint8_t* end_;
  bool is_ok_ = true;
};

}  // namespace sketchcar
