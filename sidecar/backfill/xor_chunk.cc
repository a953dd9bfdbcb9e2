#include "sidecar/backfill/xor_chunk.h"

#include "precompute/encoding/byte_stream.h"
#include "promql/model/cpu_dispatch.h"

namespace sketchcar {
namespace {

/// Reads the highest bit of each byte first. Past the end it reads zeros, so one check at the end is enough.
class BitReader {
 public:
  BitReader(const std::uint8_t* bytes, std::size_t size) : bytes_(bytes), size_(size) {}

  bool has_overrun() const { return position_ > 8 * size_; }
  void skip(unsigned bits) { position_ += bits; }

  /// At least the next 57 bits, at the top of a word.
  std::uint64_t peek() const {
    const std::size_t at = position_ / 8;
    std::uint64_t word = 0;
    if (at + 8 <= size_) [[likely]] {
      word = load_word(bytes_ + at);
    } else {
      for (std::size_t i = at; i < size_; ++i) word |= std::uint64_t{bytes_[i]} << (8 * (i - at));
    }
    return __builtin_bswap64(word) << (position_ % 8);
  }

  /// Requires 1 to 64 bits.
  std::uint64_t read(unsigned bits) {
    if (bits <= 57) return read_short(bits);
    const std::uint64_t high = read_short(bits - 32);
    return high << 32 | read_short(32);
  }

 private:
  std::uint64_t read_short(unsigned bits) {
    const std::uint64_t value = peek() >> (64 - bits);
    skip(bits);
    return value;
  }

  const std::uint8_t* bytes_;
  std::size_t size_;
  std::size_t position_ = 0;
};

/// Each value is stored as the bits in which it differs from the one before, within a window that lasts
/// until the next is declared.
class ValueReader {
 public:
  explicit ValueReader(std::uint64_t first) : bits_(first) {}

  bool is_damaged() const { return is_damaged_; }

  /// `ahead` is at least the next 13 bits of `in`.
  double next(BitReader& in, std::uint64_t ahead) {
    if (ahead >> 63 == 0) {
      in.skip(1);
      return std::bit_cast<double>(bits_);
    }
    if (ahead >> 62 == 0b11) {
      const auto leading_zeros = static_cast<unsigned>(ahead >> 57) & 31;
      width_ = (static_cast<unsigned>((ahead >> 51) - 1) & 63) + 1;  // Zero stands for 64.
      is_damaged_ |= leading_zeros + width_ > 64;
      shift_ = (64 - leading_zeros - width_) & 63;
      in.skip(5 + 6);
    }
    in.skip(2);
    bits_ ^= in.read(width_) << shift_;
    return std::bit_cast<double>(bits_);
  }

 private:
  std::uint64_t bits_;
  unsigned width_ = 64;
  unsigned shift_ = 0;
  bool is_damaged_ = false;
};

/// Requires that the next bit is set: one to four ones tell how wide the change is.
std::uint64_t read_interval_change(BitReader& in) {
  const auto ones = static_cast<unsigned>(std::min(std::countl_one(in.peek()), 4));
  in.skip(std::min(ones + 1, 4U));
  if (ones == 4) return in.read(64);
  const unsigned width = 11 + 3 * ones;
  const std::uint64_t change = in.read(width);
  return change > std::uint64_t{1} << (width - 1) ? change - (std::uint64_t{1} << width) : change;
}

/// Reads from the second sample's value on, where the chunk stops keeping to whole bytes.
[[gnu::flatten]] SKETCHCAR_CPU_CLONES bool read_later_samples(BitReader in, std::uint64_t interval,
                                                              std::size_t count, Millis* times,
                                                              double* values) {
  ValueReader value(std::bit_cast<std::uint64_t>(values[0]));
  auto time = static_cast<std::uint64_t>(times[0]) + interval;
  times[1] = static_cast<Millis>(time);
  values[1] = value.next(in, in.peek());
  for (std::size_t i = 2; i < count; ++i) {
    std::uint64_t ahead = in.peek();
    if (ahead >> 63 == 0) [[likely]] {
      in.skip(1);
      ahead <<= 1;
    } else {
      interval += read_interval_change(in);
      ahead = in.peek();
    }
    time += interval;
    times[i] = static_cast<Millis>(time);
    values[i] = value.next(in, ahead);
  }
  return !in.has_overrun() && !value.is_damaged();
}

bool read_samples(ByteReader& in, std::size_t count, Millis* times, double* values) {
  times[0] = static_cast<Millis>(unzigzag(in.varint()));
  const std::uint8_t* const first_value = in.take(8);
  if (!in.ok()) return false;
  values[0] = std::bit_cast<double>(__builtin_bswap64(load_word(first_value)));
  if (count == 1) return true;
  const std::uint64_t interval = in.varint();
  const std::size_t size = in.remaining();
  return in.ok() && read_later_samples({in.take(size), size}, interval, count, times, values);
}

}  // namespace

Status decode_xor_chunk(std::string_view chunk, SampleBuffer& out) {
  ByteReader in(chunk);
  const std::size_t high_byte = in.byte();
  const std::size_t count = high_byte << 8 | in.byte();
  const std::size_t at = out.size();
  out.resize(at + count);
  if (in.ok() && (count == 0 || read_samples(in, count, out.times() + at, out.values() + at))) return {};
  out.resize(at);
  return Error{ErrorCode::kCorrupt, "an XOR chunk is damaged"};
}

}  // namespace sketchcar
