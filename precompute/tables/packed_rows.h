#pragma once

#include <array>
#include <functional>
#include <string>
#include <string_view>

#include "precompute/tables/block_rows.h"
#include "precompute/tables/table_view.h"
#include "promql/model/result.h"

namespace sketchcar {

/// Table rows whose cells are packed sketches. An empty string is a cell with nothing in it.
class PackedRows {
 public:
  explicit PackedRows(Millis step) : step_(step) {}

  std::size_t size() const { return rows_.size(); }
  const Labels& labels(std::size_t row) const { return rows_.labels(row); }
  std::optional<std::size_t> find(const Labels& labels) const { return rows_.row_of(labels); }
  std::size_t memory_bytes() const { return rows_.memory_bytes(); }
  void drop_before(Millis time) { rows_.drop_before(floor_div(time, step_ * Millis{kBlockPoints})); }

  /// Empties every row's cells at the times of `grid`, whose step must be the table's.
  void clear(const Grid& grid);
  /// Sets one row's cells at those times. `pack` appends the cell for a step of `grid` to its argument.
  void write(const Labels& labels, const Grid& grid,
             const std::function<void(std::size_t, std::string&)>& pack);
  std::string_view cell(std::size_t row, Millis time) const;

  /// A saved block is kBlockPoints cells, each a varint length and that many bytes.
  void save(const BlockSink& sink) const;
  /// Safe on any bytes. `check` vouches for each cell that is not empty.
  Status load(const Labels& row, std::int64_t block, std::string_view bytes,
              const std::function<Status(std::string_view)>& check);

  /// The rows that make up one row of a view's result.
  struct Output {
    Labels labels;
    std::vector<std::size_t> rows;
  };
  std::vector<Output> outputs(const TableView& view) const;

 private:
  class Block {
   public:
    bool empty() const { return bytes_.empty(); }
    std::size_t memory_bytes() const { return empty() ? 0 : bytes_.capacity() + sizeof(Ends); }
    std::string_view cell(std::size_t offset) const;
    /// Puts `bytes` in place of the cells from `offset` on, one for each of `ends`.
    void replace(std::size_t offset, std::string_view bytes, std::span<const std::uint32_t> ends);

   private:
    using Ends = std::array<std::uint32_t, kBlockPoints + 1>;  // Entry k is where cell k starts.
    std::vector<char> bytes_;
    std::unique_ptr<Ends> starts_;
  };

  void write_row(std::size_t row, const Grid& grid,
                 const std::function<void(std::size_t, std::string&)>& pack);

  Millis step_;
  TimeRange written_;
  BlockRows<Block> rows_;
};

}  // namespace sketchcar
