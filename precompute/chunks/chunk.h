#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "promql/model/sample.h"

namespace sketchcar {

/// What a chunk's values are. Blocks hold these numbers.
enum class ChunkType : std::uint8_t { kFloat = 0 };

/// A view of a run of one series' samples, compressed without loss: every value keeps its bits. The times are
/// a column of their own, which the series of one target share.
///
/// Layout for n samples, where `int` is a zigzag varint and arithmetic wraps at 64 bits:
///
///     times   column of n
///     values  byte flags; byte scale; column of n words; if flags & 2, pack of n corrections.
///             A value is word / 10^scale, or if flags & 1 has the bits word << scale.
///             Its correction is then added to its bits.
///     column  byte 0; int slope; pack of n, to which slope * index is added
///         or  byte 1; int first; pack of n - 1 steps from each word to the next
///     pack    int reference; byte width (0 to 56, or 64); an offset of that many bits for each word, lowest
///             bit first, padded to a byte; index p; p patches. A word is reference + offset.
///     patch   index; int offset, which replaces the one at that index
///     index   a byte, or two (the lower first) in a pack of more than 255
struct Chunk {
  static constexpr std::size_t kMaxSamples = 512;
  /// Finding a time in a chunk takes about as long as decoding this many samples.
  static constexpr std::size_t kSamplesPerSeek = 128;

  /// Appends to `out` the samples whose times lie in `range`. Safe on any bytes: where they are malformed it
  /// appends nothing and returns false.
  bool decode(TimeRange range, SampleBuffer& out) const;

  /// Samples by their indices, from `from` up to but not including `to`.
  struct Slice {
    std::size_t from = 0;
    std::size_t to = 0;

    std::size_t size() const { return to - from; }
  };
  /// The first half of decode(). It writes past the end of `out`.
  std::optional<Slice> decode_times(TimeRange range, SampleBuffer& out) const;
  /// The second half, for a slice that is not empty. `out` needs room for `count` and kSpareWords more.
  bool decode_values(Slice slice, double* out) const;
  /// Likewise, but may set only the slice's outer values and those at `indices`, which are as in Picks.
  bool decode_values_at(Slice slice, std::size_t first, const std::uint32_t*& indices, double* out) const;

  TimeRange span;
  std::size_t count = 0;  ///< From 1 to kMaxSamples.
  /// kSpareBytes past each of these must be readable.
  std::string_view times;
  std::string_view values;
  bool never_falls = false;  ///< As in a SampleSpan.
};

// Unless it is inlined, GCC drops a function that only prefetches as one without effects.
[[gnu::always_inline]] inline void prefetch_bytes(std::string_view bytes) {
  constexpr std::size_t kLineBytes = 64;
  if (bytes.empty()) return;
  for (std::size_t at = 0; at < bytes.size(); at += kLineBytes) __builtin_prefetch(&bytes[at]);
  __builtin_prefetch(&bytes.back());
}

// These append a column of 1 to Chunk::kMaxSamples items to `out`.
void encode_times(std::span<const Millis> times, std::string& out);
void encode_values(std::span<const double> values, std::string& out);

/// The usual spacing of `times`, whatever gaps they have, or 0 for fewer than two.
Millis usual_interval(std::span<const Millis> times);

/// How many of `times` go into the first chunk. Chunks end at times that depend only on `interval`, so that
/// series which are scraped together get equal columns of times, whenever each of them began.
std::size_t first_chunk_size(std::span<const Millis> times, Millis interval);

}  // namespace sketchcar
