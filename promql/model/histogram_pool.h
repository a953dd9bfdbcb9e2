#pragma once

#include <bit>
#include <deque>

#include "promql/model/histogram.h"

namespace sketchcar {

// Among floats, a NaN of one kind stands for a histogram, and carries a number by which its owner finds it.
// So whatever only moves values about, or asks whether they are there, serves histograms unchanged.

constexpr std::uint64_t kStandInTag = 0x7ffd;
constexpr int kStandInNumberBits = 48;

inline double stand_in(std::uint64_t number) {
  return std::bit_cast<double>(kStandInTag << kStandInNumberBits | number);
}
inline bool is_histogram(double value) {
  return std::bit_cast<std::uint64_t>(value) >> kStandInNumberBits == kStandInTag;
}
inline std::uint64_t stand_in_number(double value) {
  return std::bit_cast<std::uint64_t>(value) ^ kStandInTag << kStandInNumberBits;
}

/// The histograms for which the values of one query stand. They never move.
class HistogramPool {
 public:
  const Histogram& operator[](double value) const { return slots_[stand_in_number(value)].histogram; }

  /// Where the next one is made. It holds anything at first.
  Histogram& draft() {
    if (size_ == slots_.size()) slots_.emplace_back();
    return slots_[size_].histogram;
  }
  /// Returns what stands for the draft.
  double keep() {
    Slot& slot = slots_[size_];
    const std::size_t bytes = slot.histogram.memory_bytes();
    bytes_ += bytes - slot.bytes;
    slot.bytes = bytes;
    return stand_in(size_++);
  }

  std::size_t size() const { return size_; }
  /// The room of the others is used again.
  void keep_first(std::size_t count) { size_ = count; }
  std::size_t memory_bytes() const { return bytes_; }

 private:
  struct Slot {
    Histogram histogram;
    std::size_t bytes = 0;
  };

  std::deque<Slot> slots_;
  std::size_t size_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace sketchcar
