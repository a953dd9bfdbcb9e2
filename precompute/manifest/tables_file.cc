#include "precompute/manifest/tables_file.h"

#include <algorithm>
#include <shared_mutex>

#include "precompute/files/parse_message.h"
#include "precompute/files/record_file.h"
#include "precompute/manifest/manifest.pb.h"

namespace sketchcar {
namespace {

constexpr FileKind kTables{"Sketchcar tables", 1};
constexpr std::size_t kMaxRowBytes = std::size_t{1} << 20;

Status save_table(const Table& table, RecordWriter& file) {
  manifest::TableRecord record;
  record.set_identity(table_identity(table.plan));
  Status status = file.add(record.SerializeAsString());
  manifest::Row& row = *record.mutable_row();
  Labels row_labels;
  std::size_t row_bytes = 0;
  const auto flush = [&] {
    if (status.ok() && row.blocks_size() > 0) status = file.add(record.SerializeAsString());
    row.Clear();
    row_bytes = 0;
  };
  const std::shared_lock lock(table.cells_mutex);
  table.cells->save([&](const Labels& labels, std::int64_t block, std::string_view bytes) {
    // Two rows may have the same labels, as a sketch of sums and its only key do.
    if (row.blocks_size() > 0 &&
        (labels != row_labels || block <= *row.indexes().rbegin() || row_bytes > kMaxRowBytes))
      flush();
    for (const Label label : row.blocks_size() == 0 ? (row_labels = labels).all() : std::vector<Label>()) {
      row.add_labels(label.name.data(), label.name.size());
      row.add_labels(label.value.data(), label.value.size());
    }
    row.add_indexes(block);
    row.add_blocks(bytes.data(), bytes.size());
    row_bytes += bytes.size();
  });
  flush();
  return status;
}

}  // namespace

Result<std::uint64_t> save_tables(const PlanInForce& plan, const std::string& path) {
  ASSIGN_OR_RETURN(RecordWriter file, RecordWriter::create(path, kTables));
  for (const auto& table : plan.tables) RETURN_IF_ERROR(save_table(*table, file));
  return file.commit();
}

// Cells may take a little more once loaded than they did when saved, and maintenance chooses better what to
// drop.
TableLoader::TableLoader(Catalog& catalog, std::string_view dialect)
    : room_(catalog.options.memory_limit_bytes) {
  const std::shared_ptr<const PlanInForce> plan = catalog.current_plan();
  if (dialect != dialect_text(plan->dialect)) return;
  for (const auto& table : plan->tables) tables_.emplace(table_identity(table->plan), table.get());
}

Status TableLoader::read_file(const std::string& path) {
  return read_records(path, kTables, [this](std::string_view bytes) -> Status {
    ASSIGN_OR_RETURN(const auto record, parse_message<manifest::TableRecord>(bytes));
    if (record.has_identity()) start_table(record.identity());
    return record.has_row() ? add_row(record.row()) : Status();
  });
}

Table* TableLoader::find(const std::string& identity) const {
  const auto found = tables_.find(identity);
  return found == tables_.end() ? nullptr : found->second;
}

Status TableLoader::add_row(const Texts& labels, const google::protobuf::RepeatedField<std::int64_t>& indexes,
                            const Texts& blocks) {
  if (table_ == nullptr) return {};
  if (room_ == 0) {
    tables_.erase(table_identity(std::exchange(table_, nullptr)->plan));
    return {};
  }
  const Millis length = table_->plan.step * Millis{kBlockPoints};
  const auto is_index = [length](std::int64_t index) {
    return index > kStartOfTime / length && index < kEndOfTime / length;
  };
  if (indexes.size() != blocks.size() || !std::is_sorted(indexes.begin(), indexes.end()) ||
      !std::all_of(indexes.begin(), indexes.end(), is_index))
    return Error{ErrorCode::kCorrupt, "it holds invalid table rows"};
  ASSIGN_OR_RETURN(const Labels row, decode_labels(labels));
  const std::lock_guard lock(table_->cells_mutex);
  Status status;
  for (int i = 0; i < blocks.size() && status.ok(); ++i)
    status = table_->cells->load(row, indexes[i], blocks[i]);
  const std::size_t bytes = table_->cells->memory_bytes();
  room_ -= std::min(room_, bytes - std::min(bytes, table_->bytes.exchange(bytes)));
  return status;
}

}  // namespace sketchcar
