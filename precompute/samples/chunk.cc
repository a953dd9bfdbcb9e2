#include "precompute/samples/chunk.h"

#include <algorithm>

#include "precompute/chunks/value_codec.h"
#include "precompute/encoding/prefetch.h"

namespace sketchcar {
namespace {

static_assert(Chunk::kMaxSamples <= kMaxBlockWords);
constexpr std::size_t kMaxChunkBytes = 3 + kMaxColumnBytes + kMaxValuesBytes;
constexpr std::size_t kByteCountMask = (1 << 15) - 1;
constexpr std::size_t kSizeMask = (1 << 10) - 1;
static_assert(kMaxChunkBytes <= kByteCountMask && Chunk::kMaxSamples <= kSizeMask);

/// The scrape interval, if no scrape was missed.
std::uint64_t mean_interval(std::span<const Millis> times) {
  const std::uint64_t steps = std::max<std::size_t>(times.size() - 1, 1);
  return (static_cast<std::uint64_t>(times.back() - times.front()) + steps / 2) / steps;
}

std::uint8_t* write_count(std::uint8_t* out, std::size_t count) {
  *out++ = static_cast<std::uint8_t>(count <= UINT8_MAX ? count : 0);
  return count <= UINT8_MAX ? out : write_varint(out, count);
}

std::size_t read_count(ByteReader& in) {
  const std::size_t small = in.byte();
  return small != 0 ? small : in.varint();
}

void read_times(ByteReader& in, WordSlice slice, Millis* out) {
  read_column(in, slice, reinterpret_cast<std::uint64_t*>(out));
}

/// Appends every sample of `bytes` to `out`, and says whether they were well formed.
bool read_samples(std::string_view bytes, SampleBuffer& out) {
  ByteReader in(bytes);
  const std::size_t count = read_count(in);
  if (count == 0 || count > Chunk::kMaxSamples) return false;
  const std::size_t at = out.size();
  out.resize(at + count + kSpareWords);
  read_times(in, WordSlice::whole(count), out.times() + at);
  read_values(in, WordSlice::whole(count), out.values() + at);
  out.resize(at + count);
  return in.ok() && in.remaining() == 0;
}

}  // namespace

Chunk::Chunk(std::string_view bytes)
    : bytes_(std::make_unique_for_overwrite<std::uint8_t[]>(bytes.size() + kSpareBytes)),
      byte_count_(bytes.size() & kByteCountMask) {
  std::fill_n(std::ranges::copy(bytes, reinterpret_cast<char*>(bytes_.get())).out, kSpareBytes, 0);
}

void Chunk::describe(SampleSpan samples) {
  first_ = samples.times.front();
  reach_ = std::min(static_cast<std::uint64_t>(samples.times.back() - first_), kFarReach) & kFarReach;
  size_ = samples.size() & kSizeMask;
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
  std::uint8_t* out = write_count(buffer.data(), samples.size());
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
  return std::max<std::size_t>((bytes().size() + kSpareBytes + 8 + 15) / 16 * 16, 32);
}

std::size_t Chunk::likely_index(Millis time) const {
  if (reach_ == 0 || reach_ == kFarReach) return 0;
  return static_cast<std::size_t>(time - first_) * (size() - 1) / reach_;
}

void Chunk::prefetch_from(Millis time) const {
  constexpr std::size_t kEdgeBytes = 48;  // The headers come first, and the patches last.
  constexpr std::size_t kRunBytes = 512;
  const std::string_view all = bytes();
  if (all.size() <= kRunBytes) return prefetch_bytes(all.data(), all.size());
  const std::size_t skipped = time > first_ ? likely_index(time) * all.size() / size() : 0;
  const std::string_view run = all.substr(std::min(skipped - std::min(skipped, kEdgeBytes), all.size()));
  prefetch_bytes(all.data(), kEdgeBytes);
  prefetch_bytes(run.data(), std::min(run.size(), kRunBytes));
  prefetch_bytes(all.data() + all.size() - kEdgeBytes, kEdgeBytes);
}

void Chunk::decode(TimeRange range, SampleBuffer& out) const {
  // How far missed scrapes may move a sample from its likely place before all the times must be read.
  constexpr std::size_t kMargin = 4;
  const TimeRange held = span();
  const TimeRange wanted = held.clipped(range);
  if (wanted.empty()) return;
  if (wanted == held) {
    read_samples(bytes(), out);
    return;
  }

  const std::size_t at = out.size();
  out.resize(at + size() + kSpareWords);
  Millis* const times = out.times() + at;
  double* const values = out.values() + at;
  const std::size_t likely_first = likely_index(wanted.first);
  WordSlice slice{.count = size(),
                  .from = (likely_first - std::min(likely_first, kMargin)) & -WordSlice::kAlignment,
                  .to = std::min(likely_index(wanted.last) + 1 + kMargin, size())};
  ByteReader in(bytes());
  read_count(in);
  const ByteReader before_times = in;
  read_times(in, slice, times);
  if (times[slice.from] > wanted.first || times[slice.to - 1] < wanted.last) {
    slice = WordSlice::whole(size());
    in = before_times;
    read_times(in, slice, times);
  }

  const Millis* const first = std::lower_bound(times + slice.from, times + slice.to, wanted.first);
  const auto from = static_cast<std::size_t>(first - times);
  const auto to =
      static_cast<std::size_t>(std::upper_bound(times + from, times + slice.to, wanted.last) - times);
  if (from < to) read_values(in, {.count = size(), .from = from & -WordSlice::kAlignment, .to = to}, values);
  if (from > 0) {
    std::memmove(times, times + from, (to - from) * sizeof(Millis));
    std::memmove(values, values + from, (to - from) * sizeof(double));
  }
  out.resize(at + to - from);
}

}  // namespace sketchcar
