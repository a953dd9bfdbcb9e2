#include "sidecar/storage/storage.h"

#include <filesystem>
#include <shared_mutex>

#include "sidecar/storage/log_format.h"
#include "sidecar/support/log.h"

namespace sketchcar {
namespace {

constexpr std::string_view kReleasedSnapshot = "snapshot";
constexpr Millis kCheckInterval = 100;
constexpr Millis kSaveInterval = 2 * kSecond;
constexpr Millis kRetryInterval = 30 * kSecond;
/// A replay outruns maintenance, so it does a round of that after each such stretch.
constexpr std::size_t kReplayBytesPerPass = 4 * kMebibyte;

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
      manifest_(store),
      status_{.is_loading = !has_upstream} {}

// NOLINTNEXTLINE(bugprone-exception-escape): Result::error() throws only of a success, which is checked.
Storage::~Storage() {
  saver_.reset();
  syncer_.reset();
  if (!has_recovered_) return;
  note_failure("the head and the tables are not saved", checkpoint());
  if (log_) note_failure("the log is not closed", log_->close());
}

bool Storage::has_saved_state() const { return manifest_.exists() || folder_.has(kReleasedSnapshot); }

Status Storage::enter(std::string origin, const std::function<void()>& change, const Replay& replay) {
  const std::lock_guard no_saving(saving_);
  origin_ = std::move(origin);
  change();
  if (has_recovered_) return {};
  RETURN_IF_ERROR(recover(replay));
  has_recovered_ = true;
  checkpointed_at_ = Steady::now();
  measure_disk();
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
  const bool had_state = has_saved_state();
  if (!had_state) manifest_.remove_all();
  ASSIGN_OR_RETURN(const std::int64_t saved_until, manifest_.exists() ? load()
                                                   : had_state        ? migrate()
                                                                      : std::int64_t{0});
  const std::int64_t first = std::max(saved_until, log_format::kFirstSegment);
  if (has_upstream_) {
    note_failure("an old log may remain", set_log_aside());
  } else {
    RETURN_IF_ERROR(recover_log(first, had_state, replay));
  }
  set_loading(false);
  return {};
}

Result<std::int64_t> Storage::load() {
  const Steady::time_point start = Steady::now();
  if (folder_.has(kReleasedSnapshot)) folder_.set_aside(kReleasedSnapshot, "blocks have taken its place");
  const Result<Manifest::Loaded> loaded = manifest_.load(origin_);
  if (loaded.ok()) {
    log_info("loaded {} metrics and {} tables from {} in {} ms", loaded->metrics, loaded->tables,
             folder_.path_of(kBlocks), time_since(start));
    return loaded->log_segment;
  }
  if (loaded.error().code == ErrorCode::kUnavailable) return loaded.error();
  // Only what came from an upstream and can come again is not worth its disk.
  if (has_upstream_ && manifest_.saved_origin().starts_with("an upstream")) {
    log_warning("{} cannot be relied on: {}. It will be fetched again", folder_.path_of(kBlocks),
                loaded.error().message);
    manifest_.remove_all();
  } else {
    folder_.set_aside(kBlocks, loaded.error().message);
  }
  return std::int64_t{0};
}

// The snapshot goes only once the manifest stands for it, so after a kill this starts again.
Result<std::int64_t> Storage::migrate() {
  const Steady::time_point start = Steady::now();
  const std::string path = folder_.path_of(kReleasedSnapshot);
  manifest_.remove_all();
  const Result<Manifest::Loaded> loaded = manifest_.load_snapshot(path, origin_);
  if (!loaded.ok() && loaded.error().code == ErrorCode::kUnavailable) return loaded.error();
  if (!loaded.ok()) {
    folder_.set_aside(kReleasedSnapshot, loaded.error().message);
    return std::int64_t{0};
  }
  RETURN_IF_ERROR(checkpoint(loaded->log_segment));
  folder_.remove(kReleasedSnapshot);
  log_info("moved {} metrics and {} tables from {} into blocks in {} ms", loaded->metrics, loaded->tables,
           path, time_since(start));
  return loaded->log_segment;
}

Status Storage::recover_log(std::int64_t first, bool must_exist, const Replay& replay) {
  const Steady::time_point start = Steady::now();
  std::size_t requests = 0;
  std::size_t undigested_bytes = 0;
  const auto note_loss = [this] { store_.note_lost_requests(); };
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
    if (undigested_bytes > kReplayBytesPerPass) {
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

void Storage::save_discards() {
  const std::lock_guard lock(saving_);
  if (has_recovered_ && has_upstream_ && manifest_.lag() == Manifest::Lag::kListsDiscarded)
    note_failure("a restart would bring back what was discarded", manifest_.save(origin_));
}

bool Storage::is_checkpoint_due() const {
  constexpr std::size_t kLeastWaste = 4 * kMebibyte;
  if (time_since(checkpointed_at_) >= settings_.snapshot_interval) return true;
  if (!log_) return false;
  const std::size_t waste = manifest_.superseded_bytes();
  return log_->bytes() >= std::min(settings_.max_log_bytes, std::max(disk_room_ / 16, kMebibyte / 8)) ||
         waste > std::min(std::max(store_.disk_bytes() / 4, kLeastWaste), disk_room_ / 16);
}

// With no upstream the manifest must match a place in the log, so only a checkpoint can replace it.
void Storage::save_if_due() {
  const std::lock_guard lock(saving_);
  for (std::string& trouble : store_.take_troubles())
    note_failure("the store is in trouble", Error{ErrorCode::kUnavailable, std::move(trouble)});
  measure_disk();
  if (has_failed_ && time_since(saved_at_) < std::min(kRetryInterval, settings_.snapshot_interval)) return;
  const Manifest::Lag lag = has_upstream_ ? manifest_.lag() : Manifest::Lag::kNone;
  const bool is_urgent =
      lag == Manifest::Lag::kListsDiscarded || manifest_.superseded_bytes() > disk_room_ / 32;
  const bool is_whole = is_checkpoint_due();
  if (!is_whole && (lag == Manifest::Lag::kNone || (!is_urgent && time_since(saved_at_) < kSaveInterval)))
    return;
  const Status status = is_whole ? checkpoint() : manifest_.save(origin_);
  note_failure("nothing is saved, and what was saved before stays", status);
  has_failed_ = !status.ok();
  saved_at_ = Steady::now();
}

Status Storage::checkpoint(std::optional<std::int64_t> log_segment) {
  const Steady::time_point start = Steady::now();
  RETURN_IF_ERROR(manifest_.checkpoint(origin_, [&]() -> Result<std::int64_t> {
    if (log_) {
      ASSIGN_OR_RETURN(log_segment, log_->rotate());
    }
    return log_segment.value_or(0);
  }));
  if (log_) log_->drop_before(log_segment.value_or(0));
  checkpointed_at_ = Steady::now();
  log_info("saved the head and the tables in {} ms", time_since(start));
  const std::size_t bytes = store_.disk_bytes() + manifest_.tables_bytes();
  const std::lock_guard lock(mutex_);
  status_.saved_at = clock_();
  status_.snapshot_bytes = bytes;
  status_.last_error.clear();
  return {};
}

// By default it takes a quarter of what it could, and so shrinks as Prometheus grows.
void Storage::measure_disk() {
  const std::size_t log_bytes = log_ ? log_->bytes() : 0;
  const std::size_t own = store_.disk_bytes() + manifest_.tables_bytes() + log_bytes;
  std::error_code error;
  const std::size_t free = std::filesystem::space(folder_.path_of(""), error).available;
  const std::size_t limit =
      settings_.disk_limit_bytes.get().value_or(error ? StoreOptions::kUnlimited : (own + free) / 4);
  // Tables are on disk twice while they are saved, and the log is cut at a sixteenth.
  disk_room_ = limit - std::min(2 * manifest_.tables_bytes() + (log_ ? limit / 16 : 0), limit / 2);
  store_.set_disk_room(disk_room_, /*may_evict=*/has_upstream_ || settings_.disk_limit_bytes.get());
  const std::lock_guard lock(mutex_);
  status_.disk_bytes = own;
  status_.disk_limit_bytes = limit;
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
