#pragma once

#include <mutex>

#include "precompute/blocks/block_file.h"
#include "precompute/blocks/section_index.h"

namespace sketchcar {

/// One metric's samples or panes in a block. Its index is checked when it is first used, and each series when
/// it is first read. Safe on any bytes.
class BlockSection final : public Layer {
 public:
  enum class Origin { kJustWritten, kFound };

  /// `layout` is null for samples. `block` is null if its file is gone, and then the section is damaged.
  BlockSection(std::shared_ptr<const BlockFile> block, const section::Location& place,
               std::shared_ptr<const PaneLayout> layout, Origin origin);

  /// Null for another kind of layer.
  static const BlockSection* of(const Part& part) {
    return dynamic_cast<const BlockSection*>(part.layer.get());
  }

  const std::shared_ptr<const BlockFile>& block() const { return block_; }
  const section::Location& place() const { return place_; }
  /// Checks all of it afresh, before it is copied under new checksums.
  void check_again() const;
  void preload() const { touch_pages(bytes_); }

  void with_index(absl::FunctionRef<void(const SeriesIndex&)> use) const override;
  bool read(std::uint32_t series, TimeRange range, SampleBuffer& out) const override;
  bool read_sharing(std::uint32_t series, TimeRange range, SeriesColumns& out) const override;
  void find_times_keys(std::span<const std::uint32_t> series, TimeRange range,
                       std::uint32_t* keys) const override;
  void prefetch(std::span<const std::uint32_t> series, TimeRange range, Reading of) const override;
  bool has_sample(std::uint32_t series, TimeRange range) const override;
  void summarise(std::uint32_t series, TimeRange range, SummaryParts parts, WindowSummary& summary,
                 SampleBuffer& scratch) const override;
  std::string_view panes(std::uint32_t series) const override;
  Millis interval() const override { return place_.interval; }
  bool is_damaged() const override { return is_damaged_; }

 private:
  struct Opened {
    SectionIndex index;
    std::vector<std::atomic<std::uint64_t>> checked;  // A bit for each series; empty if none needs it.
  };

  void open() const;
  bool is_index_intact() const;
  bool is_intact(const section::Series& series) const;
  /// Null if the series is damaged.
  const section::Series* checked(std::uint32_t series) const;
  std::string_view data_of(const section::Series& series) const {
    return {bytes_.data() + series.offset, series.bytes};
  }
  std::span<const section::ChunkEntry> entries_of(const section::Series& series) const;
  /// Which chunk would hold `time` if the series ran evenly through the section.
  std::size_t likely_chunk(const section::Series& series, Millis time) const;
  /// Starts to load what for_each_chunk() needs to find `time` in each of `series`.
  void prefetch_entries(std::span<const std::uint32_t> series, Millis time) const;
  /// Gives `visit` each chunk that overlaps `range`, with its entry, until that returns false.
  template <typename Visitor>
  void for_each_chunk(std::uint32_t series, TimeRange range, Visitor visit) const;
  void decode(const Chunk& chunk, TimeRange range, SampleBuffer& out) const;

  const std::shared_ptr<const BlockFile> block_;
  const section::Location place_;
  const std::shared_ptr<const PaneLayout> layout_;
  const Origin origin_;
  std::string_view bytes_;
  mutable std::once_flag opening_;
  mutable std::unique_ptr<Opened> opened_;  // Null until then, and if the index is damaged.
  mutable std::atomic<bool> is_damaged_ = false;
};

}  // namespace sketchcar
