#include "sidecar/storage/storage.h"

#include <shared_mutex>

#include "precompute/snapshot/snapshot.h"
#include "sidecar/storage/log_format.h"
#include "sidecar/support/log.h"

namespace sketchcar {
namespace {

constexpr std::string_view kSnapshotName = "snapshot";
constexpr Millis kCheckInterval = 250;
constexpr Millis kRetryInterval = 30 * kSecond;
/// A replay outruns the upkeep that frees samples, so it does a round of that after each such stretch.
constexpr std::size_t kReplayBytesPerUpkeep = 4 * kMebibyte;

Millis time_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration_cast<std::chrono::milliseconds>(std::chrono::steady_clock::now() - start)
      .count();
}

}  // namespace

Storage::Storage(const StorageSettings& settings, const DataFolder& folder, Store& store, bool has_upstream,
                 Clock clock)
    : settings_(settings),
      folder_(folder),
      store_(store),
      has_upstream_(has_upstream),
      clock_(std::move(clock)),
      status_{.is_loading = !has_upstream} {}

// NOLINTNEXTLINE(bugprone-exception-escape): Result::error() throws only of a success, which is checked.
Storage::~Storage() {
  saver_.reset();
  syncer_.reset();
  if (!has_recovered_) return;
  note_failure("the last snapshot is not saved", save());
  if (log_) note_failure("the log is not closed", log_->close());
}

bool Storage::has_snapshot() const { return folder_.has(kSnapshotName); }

Status Storage::enter(std::string origin, const std::function<void()>& change, const Replay& replay) {
  const std::lock_guard no_saving(saving_);
  origin_ = std::move(origin);
  change();
  if (has_recovered_) return {};
  RETURN_IF_ERROR(recover(replay));
  has_recovered_ = true;
  tried_at_ = Steady::now();
  saver_.emplace([this] {
    save_if_due();
    return kCheckInterval;
  });
  if (!log_) return {};
  syncer_.emplace([this] {
    note_failure("a power cut would lose more than it should", log_->sync());
    return settings_.log_sync_interval;
  });
  return {};
}

Status Storage::recover(const Replay& replay) {
  const auto set_loading = [this](bool is_loading) {
    const std::lock_guard lock(mutex_);
    status_.is_loading = is_loading;
  };
  set_loading(true);
  const bool had_snapshot = has_snapshot();
  const std::int64_t first = std::max(had_snapshot ? load().value_or(0) : 0, log_format::kFirstSegment);
  if (has_upstream_) {
    note_failure("an old log may remain", set_log_aside());
  } else {
    RETURN_IF_ERROR(recover_log(first, had_snapshot, replay));
  }
  set_loading(false);
  return {};
}

std::optional<std::int64_t> Storage::load() {
  const Steady::time_point start = Steady::now();
  const std::string path = folder_.path_of(kSnapshotName);
  const Result<LoadedSnapshot> loaded = load_snapshot(store_, path, origin_);
  if (!loaded.ok()) {
    folder_.set_aside(kSnapshotName, loaded.error().message);
    return std::nullopt;
  }
  log_info("loaded {} series and {} tables from {} in {} ms", loaded->series, loaded->tables, path,
           time_since(start));
  return loaded->log_segment;
}

Status Storage::recover_log(std::int64_t first, bool must_exist, const Replay& replay) {
  const Steady::time_point start = Steady::now();
  std::size_t requests = 0;
  std::size_t undigested_bytes = 0;
  const auto note_loss = [this] { note_lost_requests(store_); };
  const auto take = [&](const HttpRequest& request, Millis received_at) {
    const std::optional<int> status = replay(request, received_at);
    if (!status) return false;
    ++requests;
    // A 400 is for single samples, which were refused the first time too.
    if (*status > 400) {
      log_warning("a logged request now gets status {}, so its times are a hole", *status);
      note_loss();
    }
    undigested_bytes += request.body.size();
    if (undigested_bytes > kReplayBytesPerUpkeep) {
      store_.maintain();
      undigested_bytes = 0;
    }
    return true;
  };
  ASSIGN_OR_RETURN(LogEnd end, replay_log(folder_, first, must_exist, {take, note_loss}));
  if (requests > 0) log_info("replayed {} requests from the log in {} ms", requests, time_since(start));
  auto log = std::make_unique<WriteLog>(folder_, std::move(end));
  log->drop_before(first);
  const std::lock_guard lock(mutex_);
  log_ = std::move(log);
  return {};
}

// A later run with no upstream would take it for all that had been written.
Status Storage::set_log_aside() {
  ASSIGN_OR_RETURN(const std::vector<std::int64_t> numbers, log_format::list_segments(folder_));
  for (const std::int64_t number : numbers) {
    folder_.set_aside(log_format::segment_name(number),
                      "it was written with no upstream, and now there is one");
  }
  return {};
}

HttpResponse Storage::write(const HttpRequest& request, WriteReceiver& receiver) {
  if (has_upstream_) return receiver.receive(request);
  const std::shared_lock no_rotation(log_->turnstile());
  return receiver.receive(request, [&] {
    Status status = log_->append(request, clock_());
    note_failure("writes are refused", status);
    return status;
  });
}

void Storage::save_if_due() {
  const std::lock_guard lock(saving_);
  const bool is_urgent = has_failed_ ? time_since(tried_at_) >= kRetryInterval
                                     : log_ && log_->bytes() >= settings_.max_log_bytes;
  if (!is_urgent && time_since(tried_at_) < settings_.snapshot_interval) return;
  const Status status = save();
  note_failure("no snapshot is saved, and the previous one stays", status);
  has_failed_ = !status.ok();
  tried_at_ = Steady::now();
}

Status Storage::save() {
  const Steady::time_point start = Steady::now();
  std::int64_t segment = 0;
  const auto rotate = [&]() -> Result<std::int64_t> {
    if (!log_) return segment;
    ASSIGN_OR_RETURN(segment, log_->rotate());
    return segment;
  };
  ASSIGN_OR_RETURN(const std::uint64_t bytes,
                   save_snapshot(store_, folder_.path_of(kSnapshotName), origin_, rotate));
  if (log_) log_->drop_before(segment);
  log_info("saved a snapshot of {} bytes in {} ms", bytes, time_since(start));
  const std::lock_guard lock(mutex_);
  status_.saved_at = clock_();
  status_.snapshot_bytes = bytes;
  status_.last_error.clear();
  return {};
}

void Storage::note_failure(std::string_view consequence, const Status& status) {
  if (status.ok()) return;
  const std::lock_guard lock(mutex_);
  ++status_.failures;
  if (status_.last_error != status.error().message) log_error("{}: {}", consequence, status.error().message);
  status_.last_error = status.error().message;
}

StorageStatus Storage::status() const {
  const std::lock_guard lock(mutex_);
  StorageStatus status = status_;
  if (log_) status.log_bytes = log_->bytes();
  return status;
}

}  // namespace sketchcar
