#pragma once

#include <algorithm>
#include <functional>
#include <string_view>
#include <vector>

#include "precompute/tables/row_index.h"
#include "promql/model/time.h"

namespace sketchcar {

constexpr std::size_t kBlockPoints = 64;

/// Takes one row's cells in one block, as bytes that last only for the call.
using BlockSink = std::function<void(const Labels& row, std::int64_t block, std::string_view bytes)>;

inline Grid points_of_block(std::int64_t block, Millis table_step) {
  return {block * Millis{kBlockPoints} * table_step, table_step, kBlockPoints};
}

/// The part of a grid that falls in one block.
struct BlockSlice {
  std::int64_t block = 0;
  std::size_t offset = 0;  ///< Of its first point in the block.
  std::size_t stride = 1;  ///< Between its points in the block.
  std::size_t step = 0;    ///< Of its first point in the grid.
  std::size_t count = 0;
};

/// Requires that every time of `grid` is a multiple of `table_step`.
inline std::vector<BlockSlice> slice_by_block(const Grid& grid, Millis table_step) {
  const auto stride = static_cast<std::size_t>(grid.count > 1 ? grid.step / table_step : 1);
  std::vector<BlockSlice> slices;
  for (std::size_t step = 0; step < grid.count; step += slices.back().count) {
    const std::int64_t point = grid.at(step) / table_step;
    const std::int64_t block = floor_div(point, kBlockPoints);
    const auto offset = static_cast<std::size_t>(point - block * std::int64_t{kBlockPoints});
    const std::size_t room = (kBlockPoints - offset + stride - 1) / stride;
    slices.push_back({block, offset, stride, step, std::min(room, grid.count - step)});
  }
  return slices;
}

/// A table's rows, each a run of blocks of kBlockPoints consecutive cells. A Block starts out with no cell
/// present, and has empty() and memory_bytes(), the latter for what it holds on the heap.
template <typename Block>
class BlockRows {
 public:
  std::size_t size() const { return rows_.size(); }
  const Labels& labels(std::size_t row) const { return index_.labels(row); }
  std::size_t memory_bytes() const { return index_.memory_bytes() + rows_.capacity() * sizeof(Run) + bytes_; }

  std::optional<std::size_t> row_of(const Labels& labels) const { return index_.find(labels); }
  std::size_t find_or_add(const Labels& labels) {
    const std::size_t row = index_.find_or_add(labels);
    if (row == rows_.size()) rows_.emplace_back();
    return row;
  }

  /// Null where the row has no cell in the block.
  const Block* find(std::size_t row, std::int64_t block) const {
    const Run& run = rows_[row];
    const auto at = static_cast<std::size_t>(block - run.first);
    return at < run.blocks.size() && !run.blocks[at].empty() ? &run.blocks[at] : nullptr;
  }

  /// Calls visit(labels, block's index, const Block&) for each block that has a cell, row by row.
  template <typename Visit>
  void for_each(Visit visit) const {
    for (std::size_t row = 0; row < rows_.size(); ++row) {
      std::int64_t index = rows_[row].first;
      for (const Block& block : rows_[row].blocks) {
        if (!block.empty()) visit(labels(row), index, block);
        ++index;
      }
    }
  }

  /// Calls change(Block&), and accounts for the memory that it takes or frees.
  template <typename Change>
  void edit(std::size_t row, std::int64_t block, Change change) {
    Run& run = rows_[row];
    const std::size_t capacity = run.blocks.capacity();
    Block& edited = run.reach(block);
    const std::size_t before = edited.memory_bytes();
    change(edited);
    bytes_ += (run.blocks.capacity() - capacity) * sizeof(Block) + edited.memory_bytes() - before;
  }

  /// Also drops the rows that are left with nothing, which renumbers the others.
  void drop_before(std::int64_t block) {
    BlockRows kept;
    for (std::size_t row = 0; row < rows_.size(); ++row) {
      Run& run = rows_[row];
      auto from = run.blocks.begin() + std::clamp<std::int64_t>(block - run.first, 0, std::ssize(run.blocks));
      from = std::find_if(from, run.blocks.end(), [](const Block& one) { return !one.empty(); });
      if (from == run.blocks.end()) continue;
      Run& moved = kept.rows_[kept.find_or_add(labels(row))];
      moved.first = run.first + (from - run.blocks.begin());
      moved.blocks.assign(std::move_iterator(from), std::move_iterator(run.blocks.end()));
      for (const Block& one : moved.blocks) kept.bytes_ += sizeof(Block) + one.memory_bytes();
    }
    *this = std::move(kept);
  }

 private:
  struct Run {
    std::int64_t first = 0;
    std::vector<Block> blocks;

    Block& reach(std::int64_t block) {
      if (blocks.empty()) first = block;
      if (block < first) {
        const std::ptrdiff_t held = std::ssize(blocks);
        blocks.resize(static_cast<std::size_t>(held + first - block));
        std::rotate(blocks.begin(), blocks.begin() + held, blocks.end());
        first = block;
      }
      const auto at = static_cast<std::size_t>(block - first);
      if (at >= blocks.size()) blocks.resize(at + 1);
      return blocks[at];
    }
  };

  RowIndex index_;
  std::vector<Run> rows_;
  std::size_t bytes_ = 0;
};

}  // namespace sketchcar
