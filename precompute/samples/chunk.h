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
///     chunk   n, the number of samples: a byte, or past 255 a zero and a varint; column of n times; values
///     values  byte flags; byte scale; column of n words; if flags & 2, block of n corrections.
///             A value is word / 10^scale, or if flags & 1 has the bits word << scale.
///             Its correction is then added to its bits.
///     column  byte 0; int slope; block of n, to which slope * index is added
///         or  byte 1; int first; block of n - 1 steps from each word to the next
///     block   int reference; byte width (0 to 56, or 64); an offset of that many bits for each word, lowest
///             bit first, padded to a byte; index p; p patches. A word is reference + offset.
///     patch   index; int offset, which replaces the one at that index
///     index   a byte, or two (the lower first) in a block of more than 255
class Chunk {
 public:
  /// A chunk costs some 70 bytes beyond its samples, which is what a hundred of a counter's take.
  static constexpr std::size_t kMaxSamples = 512;
  /// Finding a time in a chunk takes about as long as decoding this many samples.
  static constexpr std::size_t kSamplesPerSeek = 128;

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

  /// Of the samples from `time` on, the first few.
  void prefetch_from(Millis time) const;
  /// Appends to `out` the samples whose times lie in `range`.
  void decode(TimeRange range, SampleBuffer& out) const;

 private:
  /// Stands for eight years or more, and then the samples must be read.
  static constexpr std::uint64_t kFarReach = (std::uint64_t{1} << 38) - 1;

  explicit Chunk(std::string_view bytes);
  void describe(SampleSpan samples);
  Millis last_time() const;
  /// Where `time`, which must lie in span(), would be among the samples if they were evenly spaced.
  std::size_t likely_index(Millis time) const;

  Millis first_ = 0;
  std::unique_ptr<std::uint8_t[]> bytes_;  // And kSpareBytes more.
  // These share a word: beside a short chunk, this object is a good part of the memory.
  std::uint64_t reach_ : 38 = 0;  // From the first time to the last.
  std::uint64_t byte_count_ : 15 = 0;
  std::uint64_t size_ : 10 = 0;
  std::uint64_t has_stale_marker_ : 1 = 0;
};

}  // namespace sketchcar
