#pragma once

#include "precompute/manifest/saved_state.h"

namespace sketchcar {

/// Writes the cells of every table of the plan in force. Returns the size of the file, which is then on disk.
/// Requires Catalog::maintaining.
Result<std::uint64_t> save_tables(const PlanInForce& plan, const std::string& path);

/// Puts saved cells into the tables of the plan in force, as far as they apply and fit in memory. They count
/// for nothing until restore() is given their points. Requires Catalog::maintaining.
class TableLoader {
 public:
  /// `dialect` is that under which they were built, as text.
  TableLoader(Catalog& catalog, std::string_view dialect);

  /// Reads what save_tables() wrote. Fails as read_records() does.
  Status read_file(const std::string& path);

  void start_table(const std::string& identity) { table_ = find(identity); }
  /// For a row of any format.
  template <typename SavedRow>
  Status add_row(const SavedRow& row) {
    return add_row(row.labels(), row.indexes(), row.blocks());
  }

  /// Null unless all its cells so far have been loaded.
  Table* find(const std::string& identity) const;

 private:
  using Texts = google::protobuf::RepeatedPtrField<std::string>;
  Status add_row(const Texts& labels, const google::protobuf::RepeatedField<std::int64_t>& indexes,
                 const Texts& blocks);

  std::size_t room_;
  std::unordered_map<std::string, Table*> tables_;
  Table* table_ = nullptr;
};

}  // namespace sketchcar
