#include "precompute/tables/value_block.h"

#include <bit>

#include "promql/model/matrix.h"

namespace sketchcar {

static_assert(kBlockPoints == 64, "a word has a bit for each point");

void ValueBlock::read(const BlockSlice& slice, double* out) const {
  if (values_ != nullptr && slice.stride == 1) {
    std::copy_n(values_->data() + slice.offset, slice.count, out);
  } else if (values_ != nullptr) {
    for (std::size_t i = 0; i < slice.count; ++i) out[i] = (*values_)[slice.offset + i * slice.stride];
  } else if (empty() || is_uniform()) {
    std::fill_n(out, slice.count, empty() ? absent_value() : constant_);
  } else {
    for (std::size_t i = 0; i < slice.count; ++i)
      out[i] = (present_ >> (slice.offset + i * slice.stride) & 1) != 0 ? constant_ : absent_value();
  }
}

void ValueBlock::write(std::size_t offset, std::span<const double> values) {
  if (values_ == nullptr) {
    if (write_constant(offset, values)) return;
    auto expanded = std::make_unique<Values>();
    read({.count = kBlockPoints}, expanded->data());
    values_ = std::move(expanded);
  }
  std::ranges::copy(values, values_->begin() + offset);
  // Only a rewrite can make it constant again, and one of those starts by making points absent.
  if (!is_absent(values.front())) return;
  present_ = 0;
  if (write_constant(0, *values_)) values_.reset();
}

/// Returns false, and changes nothing, if that would leave two different values.
bool ValueBlock::write_constant(std::size_t offset, std::span<const double> values) {
  const std::uint64_t written = ~std::uint64_t{0} >> (kBlockPoints - values.size()) << offset;
  std::uint64_t present = present_ & ~written;
  double constant = constant_;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (is_absent(values[i])) continue;
    if (present == 0) constant = values[i];
    if (std::bit_cast<std::uint64_t>(values[i]) != std::bit_cast<std::uint64_t>(constant)) return false;
    present |= std::uint64_t{1} << (offset + i);
  }
  present_ = present;
  constant_ = constant;
  return true;
}

}  // namespace sketchcar
