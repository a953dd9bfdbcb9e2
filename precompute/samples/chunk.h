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

  std::string_view bytes() const {
    return {reinterpret_cast<const char*>(bytes_.get()), std::size_t{byte_count_}};
  }
  TimeRange span() const {
    return {first_, reach_ < kFarReach ? first_ + static_cast<Millis>(reach_) : last_time()};
  }
  std::size_t size() const { return size_; }
  bool has_stale_marker() const { return has_stale_marker_ != 0; }
  std::size_t memory_bytes() const;  // On the heap, beyond the object itself.

  /// Appends to `out` the samples whose times lie in `range`.
  void decode(TimeRange range, SampleBuffer& out) const;

 private:
  /// Stands for 139 years or more, and then the samples must be read.
  static constexpr std::uint64_t kFarReach = (std::uint64_t{1} << 42) - 1;

  explicit Chunk(std::string_view bytes);
  void describe(SampleSpan samples);
  Millis last_time() const;

  Millis first_ = 0;
  std::unique_ptr<std::uint8_t[]> bytes_;
  // These share a word: beside a chunk of counters, this object is a good part of the memory.
  std::uint64_t reach_ : 42 = 0;  // From the first time to the last.
  std::uint64_t byte_count_ : 13 = 0;
  std::uint64_t size_ : 8 = 0;
  std::uint64_t has_stale_marker_ : 1 = 0;
};

}  // namespace sketchcar
