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
    const std::size_t at = position_of(run, block);
    return at < run.size() && run[at].index == block && !run[at].block.empty() ? &run[at].block : nullptr;
  }

  /// Calls visit(labels, block's index, const Block&) for each block that has a cell, row by row.
  template <typename Visit>
  void for_each(Visit visit) const {
    for (std::size_t row = 0; row < rows_.size(); ++row) {
      for (const auto& [index, block] : rows_[row]) {
        if (!block.empty()) visit(labels(row), index, block);
      }
    }
  }

  /// Calls change(Block&), and accounts for the memory that it takes or frees.
  template <typename Change>
  void edit(std::size_t row, std::int64_t block, Change change) {
    Run& run = rows_[row];
    const std::size_t capacity = run.capacity();
    const std::size_t at = position_of(run, block);
    if (at == run.size() || run[at].index != block) {
      // Doubling would leave a quarter of a table's slots unused.
      if (run.size() == capacity) run.reserve(capacity + 1 + capacity / 8);
      run.insert(run.begin() + at, Slot{block});
    }
    Block& edited = run[at].block;
    const std::size_t before = edited.memory_bytes();
    change(edited);
    bytes_ += (run.capacity() - capacity) * sizeof(Slot) + edited.memory_bytes() - before;
  }

  /// Also drops the rows that are left with nothing, which renumbers the others.
  void drop_before(std::int64_t block) {
    BlockRows kept;
    for (std::size_t row = 0; row < rows_.size(); ++row) {
      Run& run = rows_[row];
      const auto from = std::find_if(run.begin() + position_of(run, block), run.end(),
                                     [](const Slot& one) { return !one.block.empty(); });
      if (from == run.end()) continue;
      Run& moved = kept.rows_[kept.find_or_add(labels(row))];
      moved.assign(std::move_iterator(from), std::move_iterator(run.end()));
      for (const Slot& one : moved) kept.bytes_ += sizeof(Slot) + one.block.memory_bytes();
    }
    *this = std::move(kept);
  }

 private:
  struct Slot {
    std::int64_t index = 0;
    Block block;
  };
  /// Ascending. Gaps take no room, since an edge's clock or a saved file can put years between two blocks.
  using Run = std::vector<Slot>;

  /// Of the first block from `block` on. Most runs have no gap, and then this takes no search.
  static std::size_t position_of(const Run& run, std::int64_t block) {
    if (run.empty() || block > run.back().index) return run.size();
    const auto behind = static_cast<std::size_t>(run.back().index - block);
    if (behind < run.size() && run[run.size() - 1 - behind].index == block) return run.size() - 1 - behind;
    return std::ranges::lower_bound(run, block, {}, &Slot::index) - run.begin();
  }

  RowIndex index_;
  std::vector<Run> rows_;
  std::size_t bytes_ = 0;
};

}  // namespace sketchcar
