#include "precompute/samples/chunk.h"

#include <algorithm>

#include "precompute/samples/value_codec.h"

namespace sketchcar {
namespace {

static_assert(Chunk::kMaxSamples <= kMaxBlockWords);
constexpr std::size_t kMaxChunkBytes = 1 + kMaxColumnBytes + kMaxValuesBytes;
constexpr std::size_t kByteCountMask = (1 << 13) - 1;
static_assert(kMaxChunkBytes <= kByteCountMask);

/// The scrape interval, if no scrape was missed.
std::uint64_t mean_interval(std::span<const Millis> times) {
  const std::uint64_t steps = std::max<std::size_t>(times.size() - 1, 1);
  return (static_cast<std::uint64_t>(times.back() - times.front()) + steps / 2) / steps;
}

/// Appends every sample of `bytes` to `out`, and says whether they were well formed.
bool read_samples(std::string_view bytes, SampleBuffer& out) {
  // Reads go past the end by whole words. A copy with room for that is cheaper than room in every chunk.
  std::array<char, kMaxChunkBytes + kSpareBytes> padded;
  std::fill_n(std::ranges::copy(bytes, padded.begin()).out, kSpareBytes, 0);
  ByteReader in({padded.data(), bytes.size()});
  const std::size_t count = in.byte();
  if (count == 0 || count > Chunk::kMaxSamples) return false;
  const std::size_t at = out.size();
  out.resize(at + count + kSpareWords);
  read_column(in, count, reinterpret_cast<std::uint64_t*>(out.times() + at));
  read_values(in, count, out.values() + at);
  out.resize(at + count);
  return in.ok() && in.remaining() == 0;
}

}  // namespace

Chunk::Chunk(std::string_view bytes)
    : bytes_(std::make_unique_for_overwrite<std::uint8_t[]>(bytes.size())),
      byte_count_(bytes.size() & kByteCountMask) {
  std::ranges::copy(bytes, reinterpret_cast<char*>(bytes_.get()));
}

void Chunk::describe(SampleSpan samples) {
  first_ = samples.times.front();
  reach_ = std::min(static_cast<std::uint64_t>(samples.times.back() - first_), kFarReach) & kFarReach;
  size_ = static_cast<std::uint8_t>(samples.size());
  has_stale_marker_ =
      std::any_of(samples.values.begin(), samples.values.end(), [](double value) { return is_stale(value); });
}

Millis Chunk::last_time() const {
  SampleBuffer samples;
  read_samples(bytes(), samples);
  return samples.span().times.back();
}

Chunk Chunk::encode(SampleSpan samples) {
  std::array<std::uint8_t, kMaxChunkBytes + kSpareBytes> buffer;
  std::uint8_t* out = buffer.data();
  *out++ = static_cast<std::uint8_t>(samples.size());
  const Words times(reinterpret_cast<const std::uint64_t*>(samples.times.data()), samples.size());
  out = write_column(times, mean_interval(samples.times), out);
  out = write_values(samples.values, out);

  Chunk chunk({reinterpret_cast<const char*>(buffer.data()), static_cast<std::size_t>(out - buffer.data())});
  chunk.describe(samples);
  return chunk;
}

Result<Chunk> Chunk::parse(std::string_view bytes) {
  if (bytes.size() > kMaxChunkBytes) {
    return make_error(ErrorCode::kCorrupt, "a chunk of {} bytes is longer than any can be", bytes.size());
  }
  Chunk chunk(bytes);
  thread_local SampleBuffer samples;
  samples.clear();
  if (!read_samples(chunk.bytes(), samples)) return Error{ErrorCode::kCorrupt, "a chunk is malformed"};
  const std::span<const Millis> times = samples.span().times;
  if (std::adjacent_find(times.begin(), times.end(), std::greater_equal<>()) != times.end() ||
      !kAllTime.contains(times.front()) || !kAllTime.contains(times.back())) {
    return Error{ErrorCode::kCorrupt, "a chunk's times are out of order or out of range"};
  }
  chunk.describe(samples.span());
  return chunk;
}

std::size_t Chunk::memory_bytes() const {
  // The allocator adds a word, and rounds up to two.
  return std::max<std::size_t>((bytes().size() + 8 + 15) / 16 * 16, 32);
}

void Chunk::decode(TimeRange range, SampleBuffer& out) const {
  const TimeRange held = span();
  const TimeRange wanted = held.clipped(range);
  if (wanted.empty()) return;
  const std::size_t at = out.size();
  read_samples(bytes(), out);
  if (wanted == held) return;

  const SampleSpan kept = out.span().slice(at, size()).within(wanted);
  if (wanted.first != held.first) {
    std::memmove(out.times() + at, kept.times.data(), kept.times.size_bytes());
    std::memmove(out.values() + at, kept.values.data(), kept.values.size_bytes());
  }
  out.resize(at + kept.size());
}

}  // namespace sketchcar
