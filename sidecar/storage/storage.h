#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>

#include "config/settings.h"
#include "precompute/manifest/manifest.h"
#include "sidecar/storage/storage_status.h"
#include "sidecar/storage/write_log.h"
#include "sidecar/support/ticker.h"
#include "sidecar/write/receiver.h"

namespace sketchcar {

/// Carries a store across restarts, by its manifest and, where no upstream could repair the head, a
/// write-ahead log. Tells the store how much disk it may take. Safe on any thread.
class Storage {
 public:
  /// The store's folder within the data folder.
  static constexpr std::string_view kBlocks = "blocks";

  /// Applies a logged request as of the time that it came. Gives the HTTP status, or nothing to end the
  /// replay.
  using Replay = std::function<std::optional<int>(const HttpRequest& request, Millis received_at)>;

  /// The references must outlive this.
  Storage(const StorageSettings& settings, const DataFolder& folder, Store& store, bool has_upstream,
          Clock clock);
  /// Makes a last checkpoint. Requires that writes have ended.
  ~Storage();

  bool has_saved_state() const;

  /// Runs `change`, with no saving under way, after which the store's series are named as `origin`
  /// describes. The first call then restores what was saved under that origin, and starts saving; nothing
  /// else may feed the store until it succeeds. It fails only if `replay` asks, or the folder cannot be used.
  Status enter(std::string origin, const std::function<void()>& change, const Replay& replay);

  /// Has `receiver` take the request, logging it first if there is a log.
  HttpResponse write(const HttpRequest& request, WriteReceiver& receiver);
  /// Keeps a restart from bringing back what the store has discarded.
  void save_discards();

  StorageStatus status() const;

 private:
  using Steady = std::chrono::steady_clock;

  // These require `saving_`.
  Status recover(const Replay& replay);
  Result<std::int64_t> load();
  Result<std::int64_t> migrate();
  Status recover_log(std::int64_t first, bool must_exist, const Replay& replay);
  Status set_log_aside();
  void save_if_due();
  bool is_checkpoint_due() const;
  Status checkpoint(std::optional<std::int64_t> log_segment = std::nullopt);
  void measure_disk();

  void note_failure(std::string_view consequence, const Status& status);

  const StorageSettings& settings_;
  const DataFolder& folder_;
  Store& store_;
  const bool has_upstream_;
  const Clock clock_;
  Manifest manifest_;

  std::mutex saving_;  // Held while saving or loading. Guards the next six.
  std::string origin_;
  bool has_recovered_ = false;
  Steady::time_point checkpointed_at_;
  Steady::time_point saved_at_;
  bool has_failed_ = false;
  std::size_t disk_room_ = 0;

  mutable std::mutex mutex_;  // Guards `status_`, and the setting of `log_`.
  StorageStatus status_;
  std::unique_ptr<WriteLog> log_;  // Null with an upstream, and until recovery has ended.

  std::optional<Ticker> saver_;
  std::optional<Ticker> syncer_;
};

}  // namespace sketchcar
