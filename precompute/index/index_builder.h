#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/container/inlined_vector.h>

#include <string>

#include "precompute/index/series_index.h"

namespace sketchcar {

/// An index in memory that grows. Each distinct label is held once. Adding invalidates all views.
/// Threads: many readers or one writer.
class IndexBuilder final : public SeriesIndex {
 public:
  IndexBuilder();
  IndexBuilder(const IndexBuilder&) = delete;
  IndexBuilder& operator=(const IndexBuilder&) = delete;

  /// Requires a series that it does not have.
  std::uint32_t add(SeriesId id, const Labels& labels);
  std::size_t pair_count() const { return pairs_.size(); }
  std::size_t memory_bytes() const { return bytes_; }

  std::size_t size() const override { return ids_.size(); }
  SeriesId id(std::uint32_t series) const override { return ids_[series]; }
  std::optional<std::uint32_t> find(SeriesId id) const override;
  Numbers pairs_of(std::uint32_t series) const override;
  Label label(std::uint32_t pair) const override;
  std::optional<std::uint32_t> find_pair(Label label) const override;
  Numbers series_with(std::uint32_t pair) const override { return pairs_[pair].series; }
  std::vector<std::string_view> names() const override;
  void for_each_pair(std::string_view name, absl::FunctionRef<void(std::uint32_t)> visit) const override;

 private:
  struct Name {
    std::string text;
    std::vector<std::uint32_t> pairs;
  };
  struct Pair {
    std::uint32_t name;
    std::uint32_t value_end;  // In `values_`, where the next one starts.
    absl::InlinedVector<std::uint32_t, 4> series;
  };
  /// Hashes and compares a number as the key that it stands for, so that the sets need hold no keys.
  struct ByKey {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
    const IndexBuilder* index;
  };
  struct ById : ByKey {
    std::size_t operator()(SeriesId id) const { return id.low; }
    std::size_t operator()(std::uint32_t series) const { return index->id(series).low; }
    bool operator()(std::uint32_t series, SeriesId id) const { return index->id(series) == id; }
    bool operator()(std::uint32_t a, std::uint32_t b) const { return a == b; }
  };
  struct ByLabel : ByKey {
    std::size_t operator()(Label label) const { return absl::HashOf(label.name, label.value); }
    std::size_t operator()(std::uint32_t pair) const { return (*this)(index->label(pair)); }
    bool operator()(std::uint32_t pair, Label label) const { return index->label(pair) == label; }
    bool operator()(std::uint32_t a, std::uint32_t b) const { return a == b; }
  };

  std::uint32_t add_pair(Label label);

  std::vector<SeriesId> ids_;
  std::vector<std::uint32_t> series_pairs_;
  std::vector<std::uint32_t> series_starts_{0};  // Into `series_pairs_`, and then its size.
  std::vector<Name> names_;
  std::vector<Pair> pairs_;
  std::string values_;
  absl::flat_hash_set<std::uint32_t, ById, ById> by_id_;
  absl::flat_hash_set<std::uint32_t, ByLabel, ByLabel> by_label_;
  absl::flat_hash_map<std::string, std::uint32_t> by_name_;
  std::size_t bytes_ = 0;
};

}  // namespace sketchcar
