#pragma once

#include <memory>
#include <mutex>

#include "config/settings.h"
#include "precompute/global/hub.h"
#include "sidecar/global/trouble.h"
#include "sidecar/storage/data_folder.h"
#include "sidecar/storage/storage_status.h"

namespace sketchcar {

/// Carries a hub across restarts: a checkpoint, and then each frame that it has applied since.
/// maintain() is for one thread; the rest is safe on any.
class HubLog {
 public:
  /// Replays the log into `hub`, which must have its plan. The references must outlive this.
  HubLog(const StorageSettings& settings, const DataFolder& folder, Hub& hub);
  ~HubLog();

  /// For Hub::receive(). Once this succeeds, the frame survives the process.
  Status append(std::string_view frame);
  /// Syncs the log, or replaces it with a checkpoint if it has grown long.
  void maintain();
  StorageStatus status() const;

 private:
  Status replay();
  Status compact();
  Status note(Status status);

  const StorageSettings& settings_;
  const DataFolder& folder_;
  Hub& hub_;
  Trouble trouble_{"the hub's log cannot be written", "the hub's log can be written again"};

  mutable std::mutex mutex_;          // Guards the rest.
  std::shared_ptr<const File> file_;  // Null until a checkpoint has been written.
  std::uint64_t size_ = 0;
  std::uint64_t synced_size_ = 0;
  std::uint64_t checkpoint_size_ = 0;
  std::uint64_t failures_ = 0;
};

}  // namespace sketchcar
