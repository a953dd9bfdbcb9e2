#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "promql/model/spare_blocks.h"
#include "promql/model/time.h"

namespace sketchcar {

/// Prometheus's stale marker is one particular NaN. Every other NaN is data.
constexpr std::uint64_t kStaleBits = 0x7ff0000000000002;
inline double stale_marker() { return std::bit_cast<double>(kStaleBits); }
inline bool is_stale(double value) { return std::bit_cast<std::uint64_t>(value) == kStaleBits; }

std::size_t count_stale_markers(std::span<const double> values);

struct Sample {
  Millis time = 0;
  double value = 0;
};

/// One series' samples in strictly ascending time, as two columns of equal length.
struct SampleSpan {
  std::span<const Millis> times;
  std::span<const double> values;
  bool never_falls = false;  ///< No value is lower than the one before. False where that is not known.

  std::size_t size() const { return times.size(); }
  bool empty() const { return times.empty(); }
  Sample operator[](std::size_t index) const { return {times[index], values[index]}; }
  SampleSpan slice(std::size_t from, std::size_t count) const {
    return {times.subspan(from, count), values.subspan(from, count)};
  }
  SampleSpan within(TimeRange range) const {
    const auto from = std::lower_bound(times.begin(), times.end(), range.first);
    const auto to = std::upper_bound(from, times.end(), range.last);
    return slice(static_cast<std::size_t>(from - times.begin()), static_cast<std::size_t>(to - from));
  }
};

/// Owns what a SampleSpan views. Meant to be reused: it keeps its capacity, and growing fills nothing in.
class SampleBuffer {
 public:
  std::size_t size() const { return size_; }
  Millis* times() { return times_.data(); }
  double* values() { return values_.data(); }
  SampleSpan span() const { return {{times_.data(), size_}, {values_.data(), size_}}; }

  void clear() { size_ = 0; }
  void resize(std::size_t size) {
    if (size > times_.size()) [[unlikely]]
      grow(size);
    size_ = size;
  }
  /// Lets so many be written past the end.
  void make_room(std::size_t more) {
    if (size_ + more > times_.size()) [[unlikely]]
      grow(size_ + more);
  }
  void push_back(Sample sample) {
    resize(size_ + 1);
    times_[size_ - 1] = sample.time;
    values_[size_ - 1] = sample.value;
  }
  /// Requires that `samples` is not a view of this buffer.
  void append(SampleSpan samples) {
    const std::size_t at = size_;
    resize(at + samples.size());
    std::copy(samples.times.begin(), samples.times.end(), times() + at);
    std::copy(samples.values.begin(), samples.values.end(), values() + at);
  }

 private:
  void grow(std::size_t capacity);

  std::vector<Millis, SpareBlockAllocator<Millis>> times_;
  ValueColumn values_;
  std::size_t size_ = 0;
};

}  // namespace sketchcar
