#include "precompute/tables/packed_rows.h"

#include "precompute/encoding/byte_stream.h"

namespace sketchcar {

std::string_view PackedRows::Block::cell(std::size_t offset) const {
  return {bytes_.data() + (*starts_)[offset], (*starts_)[offset + 1] - (*starts_)[offset]};
}

void PackedRows::Block::replace(std::size_t offset, std::string_view bytes,
                                std::span<const std::uint32_t> ends) {
  if (starts_ == nullptr) starts_ = std::make_unique<Ends>();
  Ends& starts = *starts_;
  const std::uint32_t from = starts[offset];
  const std::uint32_t to = starts[offset + ends.size()];
  std::vector<char> joined;
  joined.reserve(bytes_.size() - (to - from) + bytes.size());
  joined.insert(joined.end(), bytes_.begin(), bytes_.begin() + from);
  joined.insert(joined.end(), bytes.begin(), bytes.end());
  joined.insert(joined.end(), bytes_.begin() + to, bytes_.end());
  bytes_ = std::move(joined);

  for (std::size_t i = 0; i < ends.size(); ++i) starts[offset + 1 + i] = from + ends[i];
  for (std::size_t i = offset + ends.size() + 1; i < starts.size(); ++i) starts[i] += from + ends.back() - to;
  if (bytes_.empty()) starts_.reset();
}

void PackedRows::clear(const Grid& grid) {
  if (written_.clipped(grid.span()).empty()) return;
  for (std::size_t row = 0; row < rows_.size(); ++row) write_row(row, grid, [](std::size_t, std::string&) {});
}

void PackedRows::write(const Labels& labels, const Grid& grid,
                       const std::function<void(std::size_t, std::string&)>& pack) {
  write_row(rows_.find_or_add(labels), grid, pack);
  written_.extend_to(grid.start);
  written_.extend_to(grid.end());
}

void PackedRows::write_row(std::size_t row, const Grid& grid,
                           const std::function<void(std::size_t, std::string&)>& pack) {
  std::string bytes;
  std::vector<std::uint32_t> ends;
  for (const BlockSlice& slice : slice_by_block(grid, step_)) {
    bytes.clear();
    ends.clear();
    for (std::size_t step = slice.step; step < slice.step + slice.count; ++step) {
      pack(step, bytes);
      ends.push_back(static_cast<std::uint32_t>(bytes.size()));
    }
    if (bytes.empty() && rows_.find(row, slice.block) == nullptr) continue;
    rows_.edit(row, slice.block, [&](Block& block) { block.replace(slice.offset, bytes, ends); });
  }
}

std::string_view PackedRows::cell(std::size_t row, Millis time) const {
  const std::int64_t point = time / step_;
  const std::int64_t index = floor_div(point, kBlockPoints);
  const Block* block = rows_.find(row, index);
  if (block == nullptr) return {};
  return block->cell(static_cast<std::size_t>(point - index * std::int64_t{kBlockPoints}));
}

void PackedRows::save(const BlockSink& sink) const {
  std::string bytes;
  rows_.for_each([&](const Labels& row, std::int64_t index, const Block& block) {
    bytes.clear();
    for (std::size_t offset = 0; offset < kBlockPoints; ++offset) {
      std::uint8_t length[kMaxVarintBytes];
      bytes.append(length, write_varint(length, block.cell(offset).size()));
      bytes.append(block.cell(offset));
    }
    sink(row, index, bytes);
  });
}

Status PackedRows::load(const Labels& row, std::int64_t block, std::string_view bytes,
                        const std::function<Status(std::string_view)>& check) {
  std::array<std::string_view, kBlockPoints> cells;
  ByteReader reader(bytes);
  for (std::string_view& cell : cells) {
    const std::size_t length = reader.varint();
    const auto* start = reinterpret_cast<const char*>(reader.take(length));
    if (!reader.ok()) return Error{ErrorCode::kCorrupt, "a block of table cells is cut short"};
    cell = {start, length};
    if (!cell.empty()) RETURN_IF_ERROR(check(cell));
  }
  if (reader.remaining() > 0) return Error{ErrorCode::kCorrupt, "a block of table cells is too long"};
  write(row, points_of_block(block, step_), [&](std::size_t step, std::string& out) { out += cells[step]; });
  return {};
}

std::vector<PackedRows::Output> PackedRows::outputs(const TableView& view) const {
  RowIndex index;
  std::vector<Output> outputs;
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    if (!view.selects(rows_.labels(row))) continue;
    const std::size_t output = index.find_or_add(view.output_of(rows_.labels(row)));
    if (output == outputs.size()) outputs.push_back({index.labels(output)});
    outputs[output].rows.push_back(row);
  }
  return outputs;
}

}  // namespace sketchcar
