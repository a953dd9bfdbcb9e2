#pragma once

#include "precompute/blocks/section_format.h"
#include "precompute/index/index_builder.h"

namespace sketchcar {

/// A view of a section's index.
class SectionIndex final : public SeriesIndex {
 public:
  /// The bytes of an index. `series` needs neither ids nor the ends of labels.
  static std::string encode(const IndexBuilder& labels, std::vector<section::Series> series,
                            std::span<const section::TimeColumn> columns);
  /// Requires aligned bytes. Gives nothing unless all that they point to lies in them, or in the data before.
  static std::optional<SectionIndex> parse(std::string_view bytes, std::size_t data_bytes);

  std::span<const section::Series> series() const { return series_; }
  std::span<const section::TimeColumn> columns() const { return columns_; }

  std::size_t size() const override { return series_.size(); }
  SeriesId id(std::uint32_t series) const override { return series_[series].id; }
  std::optional<std::uint32_t> find(SeriesId id) const override;
  Numbers pairs_of(std::uint32_t series) const override;
  Label label(std::uint32_t pair) const override { return label_of(pairs_[pair]); }
  std::optional<std::uint32_t> find_pair(Label label) const override;
  Numbers series_with(std::uint32_t pair) const override;
  std::vector<std::string_view> names() const override;
  void for_each_pair(std::string_view name, absl::FunctionRef<void(std::uint32_t)> visit) const override;

 private:
  bool is_well_formed(std::size_t data_bytes) const;
  Label label_of(const section::Pair& pair) const {
    return {{text_.data() + pair.name_offset, pair.name_bytes},
            {text_.data() + pair.value_offset, pair.value_bytes}};
  }
  std::uint32_t pair_count() const { return static_cast<std::uint32_t>(pairs_.size() - 1); }
  /// The first pair from `from` on of whose label `is_before` is not true.
  template <typename Predicate>
  std::uint32_t skip_pairs(std::uint32_t from, Predicate is_before) const;

  std::span<const section::Series> series_;
  std::span<const section::TimeColumn> columns_;
  Numbers by_id_;
  Numbers series_pairs_;
  Numbers pair_series_;
  std::span<const section::Pair> pairs_;
  std::string_view text_;
};

}  // namespace sketchcar
