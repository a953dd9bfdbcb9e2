#include "precompute/chunks/chunk.h"

#include <algorithm>
#include <optional>

#include "precompute/chunks/value_codec.h"

namespace sketchcar {
namespace {

static_assert(Chunk::kMaxSamples <= kMaxPackedWords);

/// The scrape interval, if no scrape was missed.
std::uint64_t mean_interval(std::span<const Millis> times) {
  const std::uint64_t steps = std::max<std::size_t>(times.size() - 1, 1);
  return (static_cast<std::uint64_t>(times.back() - times.front()) + steps / 2) / steps;
}

bool read_times(const Chunk& chunk, WordSlice slice, Millis* out) {
  ByteReader in(chunk.times);
  read_column(in, slice, reinterpret_cast<std::uint64_t*>(out));
  return in.ok();
}

/// Where `time`, which must lie in the chunk's span, would be if its samples were evenly spaced.
std::size_t likely_index(const Chunk& chunk, Millis time) {
  const double share =
      static_cast<double>(time - chunk.span.first) / static_cast<double>(chunk.span.length());
  return static_cast<std::size_t>(share * static_cast<double>(chunk.count - 1));
}

/// Reads the times around `wanted`, and returns which of them lie in it; nothing if they are malformed.
std::optional<Chunk::Slice> find_times(const Chunk& chunk, TimeRange wanted, Millis* times) {
  // How far missed scrapes may move a sample from its likely place before all the times must be read.
  constexpr std::size_t kMargin = 4;
  const std::size_t likely_first = likely_index(chunk, wanted.first);
  WordSlice slice{.count = chunk.count,
                  .from = (likely_first - std::min(likely_first, kMargin)) & -WordSlice::kAlignment,
                  .to = std::min(likely_index(chunk, wanted.last) + 2 + kMargin, chunk.count)};
  if (!read_times(chunk, slice, times)) return std::nullopt;
  if (times[slice.from] > wanted.first || times[slice.to - 1] < wanted.last) {
    slice = WordSlice::whole(chunk.count);
    if (!read_times(chunk, slice, times)) return std::nullopt;
  }
  const Millis* const first = std::lower_bound(times + slice.from, times + slice.to, wanted.first);
  const Millis* const end = std::upper_bound<const Millis*>(first, times + slice.to, wanted.last);
  return Chunk::Slice{static_cast<std::size_t>(first - times), static_cast<std::size_t>(end - times)};
}

void append_bytes(const std::uint8_t* first, const std::uint8_t* end, std::string& out) {
  out.append(reinterpret_cast<const char*>(first), static_cast<std::size_t>(end - first));
}

}  // namespace

std::optional<Chunk::Slice> Chunk::decode_times(TimeRange range, SampleBuffer& out) const {
  const TimeRange wanted = span.clipped(range);
  if (wanted.empty()) return Slice();
  out.make_room(count + kSpareWords);
  Millis* const column = out.times() + out.size();
  if (wanted == span)
    return read_times(*this, WordSlice::whole(count), column) ? std::optional(Slice{0, count}) : std::nullopt;
  const std::optional<Slice> found = find_times(*this, wanted, column);
  if (found) std::memmove(column, column + found->from, (found->to - found->from) * sizeof(Millis));
  return found;
}

bool Chunk::decode_values(Slice slice, double* out) const {
  ByteReader in(values);
  read_values(in, {.count = count, .from = slice.from & -WordSlice::kAlignment, .to = slice.to}, out);
  if (slice.from > 0) std::memmove(out, out + slice.from, slice.size() * sizeof(double));
  return in.ok();
}

bool Chunk::decode_values_at(Slice slice, std::size_t first, const std::uint32_t*& indices,
                             double* out) const {
  ByteReader in(values);
  Picks picks{count, slice.from, slice.to, first, indices};
  if (!pick_values(in, picks, out)) return decode_values(slice, out);
  indices = picks.indices;
  return in.ok();
}

bool Chunk::decode(TimeRange range, SampleBuffer& out) const {
  const std::optional<Slice> slice = decode_times(range, out);
  if (!slice || (slice->size() > 0 && !decode_values(*slice, out.values() + out.size()))) return false;
  out.resize(out.size() + slice->size());
  return true;
}

void encode_times(std::span<const Millis> times, std::string& out) {
  std::array<std::uint8_t, kMaxColumnBytes + kSpareBytes> buffer;
  const Words words(reinterpret_cast<const std::uint64_t*>(times.data()), times.size());
  append_bytes(buffer.data(), write_column(words, mean_interval(times), buffer.data()), out);
}

void encode_values(std::span<const double> values, std::string& out) {
  std::array<std::uint8_t, kMaxValuesBytes + kSpareBytes> buffer;
  append_bytes(buffer.data(), write_values(values, buffer.data()), out);
}

Millis usual_interval(std::span<const Millis> times) {
  if (times.size() < 2) return 0;
  std::array<Millis, 7> gaps{};
  for (std::size_t i = 0; i < gaps.size(); ++i) {
    const std::size_t at = i * (times.size() - 1) / gaps.size();
    gaps[i] = times[at + 1] - times[at];
  }
  std::ranges::sort(gaps);
  const Millis median = gaps[gaps.size() / 2];
  return median < kSecond / 2 ? median : floor_to(median + kSecond / 2, kSecond);
}

std::size_t first_chunk_size(std::span<const Millis> times, Millis interval) {
  constexpr Millis kIntervalsPerChunk = 480;  // Leaves room for jitter and for stale markers.
  if (times.size() <= Chunk::kMaxSamples) return times.size();
  const Millis length = std::clamp<Millis>(interval, 1, kDay) * kIntervalsPerChunk;
  const Millis end = floor_to(times[Chunk::kMaxSamples], length);
  const auto size = static_cast<std::size_t>(std::ranges::lower_bound(times, end) - times.begin());
  return size > 0 ? size : Chunk::kMaxSamples;
}

}  // namespace sketchcar
