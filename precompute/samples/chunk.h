#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "promql/model/result.h"
#include "promql/model/sample.h"

namespace sketchcar {

/// A run of one series' samples, compressed without loss: every value keeps its bits.
/// Immutable, so safe to read from many threads.
///
/// Layout, where `int` is a zigzag varint and arithmetic wraps at 64 bits:
///
///     chunk   byte n, the number of samples; column of n times; values
///     values  byte flags; byte scale; column of n words; if flags & 2, block of n corrections.
///             A value is word / 10^scale, or if flags & 1 has the bits word << scale.
///             Its correction is then added to its bits.
///     column  byte 0; int slope; block of n, to which slope * index is added
///         or  byte 1; int first; block of n - 1 steps from each word to the next
///     block   int reference; byte width (0 to 56, or 64); an offset of that many bits for each word, lowest
///             bit first, padded to a byte; byte p; p patches. A word is reference + offset.
///     patch   byte index; int offset, which replaces the one at that index
class Chunk {
 public:
  static constexpr std::size_t kMaxSamples = 128;

  /// Requires 1 to kMaxSamples samples, with times between kStartOfTime and kEndOfTime.
  static Chunk encode(SampleSpan samples);
  /// Reads what bytes() gave. Safe on any input: fails with kCorrupt unless it holds a valid run of samples.
  static Result<Chunk> parse(std::string_view bytes);

  std::string_view bytes() const { return {reinterpret_cast<const char*>(bytes_.get()), byte_count_}; }
  TimeRange span() const { return span_; }
  std::size_t size() const { return size_; }
  bool has_stale_marker() const { return has_stale_marker_; }
  std::size_t memory_bytes() const;  // On the heap, beyond the object itself.

  /// Appends to `out` the samples whose times lie in `range`.
  void decode(TimeRange range, SampleBuffer& out) const;

 private:
  explicit Chunk(std::string_view bytes);
  void describe(SampleSpan samples);

  TimeRange span_;
  std::unique_ptr<std::uint8_t[]> bytes_;
  std::uint16_t byte_count_ = 0;
  std::uint16_t size_ = 0;
  bool has_stale_marker_ = false;
};

}  // namespace sketchcar
