#pragma once

#include <atomic>

#include "config/settings.h"
#include "precompute/files/file.h"
#include "sidecar/global/trouble.h"
#include "sidecar/storage/data_folder.h"
#include "sidecar/storage/storage_status.h"

namespace sketchcar {

/// Carries a hub across restarts: a checkpoint, and then what it has been sent since.
/// Threads: one at a time, but status() on any.
class HubLog {
 public:
  using Write = std::function<Status(std::string_view record)>;

  /// The references must outlive this.
  HubLog(const StorageSettings& settings, const DataFolder& folder) : settings_(settings), folder_(folder) {}
  ~HubLog();

  /// A damaged file is kept aside, and what can be read of it is given.
  void replay(const std::function<void(std::string_view record)>& take);
  /// Once this succeeds, the record survives the process.
  Status append(std::string_view record);
  void sync();
  bool needs_checkpoint() const;
  /// Replaces the log with the records that `fill` writes.
  void checkpoint(const std::function<Status(const Write&)>& fill);
  StorageStatus status() const;

 private:
  Status read_all(const std::function<void(std::string_view record)>& take) const;
  Status replace(const std::function<Status(const Write&)>& fill);
  Status note(Status status);

  const StorageSettings& settings_;
  const DataFolder& folder_;
  Trouble trouble_{"the hub's log cannot be written", "the hub's log can be written again"};
  std::optional<File> file_;  // Nothing until a checkpoint has been written.
  std::uint64_t synced_size_ = 0;
  std::atomic<std::uint64_t> size_ = 0;
  std::atomic<std::uint64_t> checkpoint_size_ = 0;
  std::atomic<std::uint64_t> failures_ = 0;
};

}  // namespace sketchcar
