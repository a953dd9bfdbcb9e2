#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>

#include "precompute/tables/block_rows.h"

namespace sketchcar {

/// kBlockPoints consecutive values of one row, each absent at first. Counts and flags seldom change, so while
/// all that are present have the same bits, it keeps only that value and where it is present.
class ValueBlock {
 public:
  using Values = std::array<double, kBlockPoints>;

  bool empty() const { return values_ == nullptr && present_ == 0; }
  std::size_t memory_bytes() const { return values_ == nullptr ? 0 : sizeof(Values) + 16; }
  /// Whether every point is present, with the same value.
  bool is_uniform() const { return values_ == nullptr && ~present_ == 0; }

  void read(const BlockSlice& slice, double* out) const;
  void write(std::size_t offset, std::span<const double> values);

 private:
  bool write_constant(std::size_t offset, std::span<const double> values);

  double constant_ = 0;
  std::uint64_t present_ = 0;       // A bit for each point.
  std::unique_ptr<Values> values_;  // Unless it is null, the other two mean nothing.
};

}  // namespace sketchcar
