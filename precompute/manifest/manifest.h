#pragma once

#include <functional>
#include <mutex>
#include <string>

#include "precompute/store.h"

namespace sketchcar {

class BlockFile;
struct SavedState;

/// The file that says which sections of which blocks count, and what they cover. Replacing it is what makes
/// any change last; a block that it does not list is removed. Safe on any thread.
///
/// An `origin` stands for all that decides which labels a series is stored under.
class Manifest {
 public:
  struct Loaded {
    std::int64_t log_segment = 0;  ///< What `begin` gave at the last checkpoint.
    std::size_t metrics = 0;
    std::size_t tables = 0;
  };

  /// `store` must have a folder, and outlive this.
  explicit Manifest(Store& store);
  ~Manifest();

  bool exists() const;
  /// Empty if it cannot be read.
  std::string saved_origin() const;

  /// Takes what still applies under the store's plan, and reads no block. Requires a store that has had no
  /// write or repair, and gets none meanwhile; restore() says what the caller must do next.
  ///
  /// Safe on any file. After a failure the store covers nothing: kCorrupt for damage, kUnsupported for a
  /// newer version or another origin, and kUnavailable if a file cannot be read.
  Result<Loaded> load(std::string_view origin);
  /// Likewise from a snapshot of the released format, which is of no more use after the next checkpoint.
  Result<Loaded> load_snapshot(const std::string& path, std::string_view origin);
  /// Removes the manifest and the blocks of an earlier process.
  void remove_all();

  /// Cuts the head and saves the tables, and then the manifest. A write that ended before `begin` did is then
  /// on disk. `begin` gives the segment from which the log must be kept.
  Status checkpoint(std::string_view origin, const std::function<Result<std::int64_t>()>& begin);
  /// Saves the manifest alone, which leaves what is in the head for backfill. Requires an upstream.
  Status save(std::string_view origin);

  enum class Lag {
    kNone,
    kLacksChanges,
    kListsDiscarded,  ///< A restart would bring back what has been found to be wrong.
  };
  Lag lag() const;
  /// Of the blocks that only the manifest keeps on disk.
  std::size_t superseded_bytes() const;
  std::uint64_t tables_bytes() const { return tables_bytes_; }

 private:
  struct Claims;

  std::string path() const;
  Result<Loaded> load_file(const std::string& file, std::string_view origin);
  Loaded adopt(SavedState saved);
  Status save_tables_file();
  /// Requires `saving_`.
  Status write(std::string_view origin, std::int64_t log_segment, const Claims* at_checkpoint);

  Catalog& catalog_;
  std::mutex saving_;  // Guards the next two.
  std::uint64_t tables_file_ = 0;
  std::vector<std::uint64_t> old_tables_files_;
  std::atomic<std::uint64_t> tables_bytes_ = 0;
  std::atomic<std::uint64_t> saved_revision_ = 0;
  std::atomic<std::uint64_t> saved_discards_ = 0;
  mutable std::mutex listing_;  // Guards the next.
  std::vector<std::shared_ptr<const BlockFile>> listed_;
};

}  // namespace sketchcar
