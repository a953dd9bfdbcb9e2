#pragma once

#include "precompute/blocks/block_file.h"
#include "precompute/blocks/section_format.h"
#include "precompute/index/index_builder.h"
#include "precompute/panes/pane_run.h"

namespace sketchcar {

/// Appends one section to a block, which takes nothing else meanwhile. Only the index is held in memory.
/// Each series is to be added once, and all as samples or all as panes. One with none is left out.
class SectionWriter {
 public:
  explicit SectionWriter(BlockWriter& block);

  void add_samples(const Labels& labels, SampleSpan samples);
  /// Empties `panes`.
  void add_panes(const Labels& labels, PaneEncoder& panes);
  bool has(const Labels& labels) const { return labels_.find(SeriesId::of(labels)).has_value(); }
  section::Location finish();

 private:
  struct KnownColumn {
    std::uint32_t number;
    std::uint64_t checksum;
  };

  KnownColumn column_for(std::span<const Millis> times);
  section::ChunkEntry add_body(SampleSpan chunk, std::uint32_t column);
  void add_series(const Labels& labels, std::uint64_t column_checksums, std::size_t samples);
  std::uint64_t offset() const { return block_.size() - place_.offset; }

  BlockWriter& block_;
  section::Location place_;
  IndexBuilder labels_;
  std::vector<section::Series> series_;
  std::vector<section::TimeColumn> columns_;
  absl::flat_hash_map<std::pair<std::uint64_t, std::uint64_t>, KnownColumn> columns_by_hash_;
  std::vector<Millis> intervals_;  // Of the first few series.
  // Of the series that is being added.
  std::vector<section::ChunkEntry> entries_;
  std::string data_;
};

}  // namespace sketchcar
