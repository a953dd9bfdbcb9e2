#pragma once

#include <cstdint>

#include "promql/model/sample.h"

namespace sketchcar {

/// One series' newest samples in memory, at a few bytes each and without loss. The last is held as it is, and
/// each earlier one as its difference from the next, so a read costs only as much as it reaches back.
/// Threads: one owner at a time.
class OpenChunk {
 public:
  OpenChunk() = default;
  OpenChunk(const OpenChunk&) = delete;
  OpenChunk& operator=(const OpenChunk&) = delete;
  ~OpenChunk();

  std::size_t size() const { return count_; }
  Millis newest() const { return newest_; }  // kStartOfTime while it is empty.
  Millis last_interval() const { return interval_; }
  std::size_t memory_bytes() const;  // On the heap.

  /// Safe without the owner's lock.
  __attribute__((no_sanitize("thread"))) void prefetch_end() const {
    __builtin_prefetch(bytes_ + byte_count_, 1);
  }
  /// Likewise, for a read that goes back to `time`.
  __attribute__((no_sanitize("thread"))) void prefetch_since(Millis time) const;
  /// Requires sample.time > newest().
  void append(Sample sample);
  /// Takes samples of any time. Where one is held already, that stays.
  void insert(SampleSpan samples);

  /// Appends the samples in `range` to `out`. Returns false only if none of them is a stale marker.
  bool read(TimeRange range, SampleBuffer& out) const;
  bool has_sample(TimeRange range) const;

 private:
  class Cursor;

  void grow();

  std::uint8_t* bytes_ = nullptr;
  Millis newest_ = kStartOfTime;
  double value_ = 0;
  Millis interval_ = 0;
  std::uint32_t byte_count_ = 0;
  std::uint32_t count_ = 0;
  std::uint8_t size_class_ = 0;
  bool has_stale_marker_ = false;
};

}  // namespace sketchcar
