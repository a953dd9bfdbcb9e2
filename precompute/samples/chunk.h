#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "promql/model/sample.h"

namespace sketchcar {

/// A run of one series' samples, compressed without loss: every value keeps its bits.
/// Immutable, so safe to read from many threads.
class Chunk {
 public:
  static constexpr std::size_t kMaxSamples = 128;

  /// Requires 1 to kMaxSamples samples, with times between kStartOfTime and kEndOfTime.
  static Chunk encode(SampleSpan samples);

  TimeRange span() const { return span_; }
  std::size_t size() const { return size_; }
  bool has_stale_marker() const { return has_stale_marker_; }
  std::size_t memory_bytes() const;  // On the heap, beyond the object itself.

  /// Appends to `out` the samples whose times lie in `range`.
  void decode(TimeRange range, SampleBuffer& out) const;

 private:
  Chunk() = default;

  TimeRange span_;
  std::unique_ptr<std::uint8_t[]> bytes_;
  std::uint16_t byte_count_ = 0;
  std::uint16_t size_ = 0;
  bool has_stale_marker_ = false;
};

}  // namespace sketchcar
