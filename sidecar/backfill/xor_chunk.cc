#include "sidecar/backfill/xor_chunk.h"

#include "precompute/encoding/byte_stream.h"
#include "promql/model/cpu_dispatch.h"
#include "sidecar/backfill/chunk_bits.h"

namespace sketchcar {
namespace {

/// Requires that the next bit is set: one to four ones tell how wide the change is.
std::uint64_t read_interval_change(BitReader& in) {
  const auto ones = static_cast<unsigned>(std::min(std::countl_one(in.peek()), 4));
  in.skip(std::min(ones + 1, 4U));
  return in.read_signed(ones == 4 ? 64 : 11 + 3 * ones);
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
