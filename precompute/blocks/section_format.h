#pragma once

#include <cstdint>

#include "precompute/chunks/chunk.h"
#include "precompute/index/layer.h"
#include "precompute/panes/pane_layout.h"

// A section holds one metric's samples, or its panes: first the data of each series, among the columns of
// times that they share, and then an index. All of it is little-endian, and offsets count from the section's
// start.
//
// The index is a Header and then these arrays: a Series for each series; the TimeColumns; the series in order
// of id (u32); the pairs of each series (u32); the series of each pair (u32); the Pairs in order of name and
// value, and one more that only ends the last; and the text of names and values.
//
// The data of a series of samples is a ChunkEntry for each chunk, in time order, and then their bodies. A
// body is a summary, if the chunk has one, and the values. The data of a series of panes is a PaneRun for
// each level.

namespace sketchcar::section {

constexpr std::size_t kAlignment = 8;  ///< Of a section, and of its index.

struct Header {
  std::uint32_t series;
  std::uint32_t columns;
  std::uint32_t labels;  ///< Summed over the series.
  std::uint32_t pairs;
  std::uint64_t text_bytes;
};

struct Series {
  SeriesId id;
  std::uint64_t offset;
  std::uint32_t bytes;
  std::uint32_t
      checksum;  ///< The low bits of the sum of XXH3 over its data and each chunk's column of times.
  std::uint32_t chunks;
  std::uint32_t labels_end;  ///< Where its pairs end, and those of the next series start.
};

struct TimeColumn {
  Millis first;
  Millis last;
  std::uint64_t offset;
  std::uint32_t bytes;
  std::uint32_t count;
};

struct Pair {
  std::uint32_t name_offset;  ///< Into the text, like the value's.
  std::uint32_t name_bytes;
  std::uint32_t value_offset;
  std::uint32_t value_bytes;
  std::uint32_t series_start;
};

struct ChunkEntry {
  static constexpr std::uint8_t kHasSummary = 1;
  static constexpr std::uint8_t kHasStaleMarker = 2;
  static constexpr std::uint8_t kNeverFalls = 4;

  std::uint32_t column;
  std::uint32_t offset;  ///< Of its body, from the start of the series' data.
  std::uint16_t bytes;
  ChunkType type;
  std::uint8_t flags;
};

static_assert(sizeof(Header) == 24 && sizeof(Series) == 40 && sizeof(TimeColumn) == 32 &&
              sizeof(Pair) == 20 && sizeof(ChunkEntry) == 12);

/// A chunk's summary is a pane's record with every part, which starts just before the chunk's first sample.
inline const PaneLayout& summary_layout() {
  static const PaneLayout layout({.parts = kAllParts});
  return layout;
}

/// What the manifest says of a section. With it, nothing of a block is read until it is needed.
struct Location {
  std::uint64_t offset = 0;        ///< In the block.
  std::uint64_t index_offset = 0;  ///< In the section.
  std::uint64_t index_checksum = 0;
  LayerSize size;
  Millis interval = 0;
};

}  // namespace sketchcar::section
