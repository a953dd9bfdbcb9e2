#include "sidecar/hub/hub_log.h"

#include <fcntl.h>

#include <algorithm>

#include "precompute/files/record_file.h"

namespace sketchcar {
namespace {

constexpr FileKind kLog{"hub-log"};
constexpr std::uint64_t kMostBytesToReplay = 16 * kMebibyte;  // Unless the checkpoint is larger still.

}  // namespace

HubLog::HubLog(const StorageSettings& settings, const DataFolder& folder, Hub& hub)
    : settings_(settings), folder_(folder), hub_(hub) {
  if (const Status status = replay(); !status.ok()) folder_.keep_aside(kLog.name, status.error().message);
  maintain();
}

HubLog::~HubLog() {
  if (file_) static_cast<void>(note(file_->sync()));
}

// A lost frame leaves a gap in its edge's numbers, so the edge resyncs and sends what the hub lacks.
Status HubLog::replay() {
  if (!folder_.has(kLog.name)) return {};
  ASSIGN_OR_RETURN(RecordReader reader, RecordReader::open(folder_.path_of(kLog.name), kLog));
  const Error damage{ErrorCode::kCorrupt, "a frame in it is damaged; edges will send what they still have"};
  for (Status status;;) {
    switch (reader.next()) {
      case RecordReader::Found::kRecord: hub_.receive(reader.record(), Hub::Route::kOwnLog); break;
      case RecordReader::Found::kBadRecord: status = damage; break;
      case RecordReader::Found::kBadFrame: return damage;
      case RecordReader::Found::kTornEnd:  // That frame was never acknowledged.
      case RecordReader::Found::kEnd: return status;
    }
  }
}

Status HubLog::append(std::string_view frame) {
  std::unique_lock lock(mutex_);
  if (!file_) return Error{ErrorCode::kUnavailable, trouble_.cause()};
  std::string record;
  append_frame(frame, size_, record);
  Status status = file_->write_at(size_, record);
  if (status.ok()) {
    size_ += record.size();
  } else if (!file_->truncate(size_).ok()) {
    file_.reset();
  }
  lock.unlock();
  return note(std::move(status));
}

void HubLog::maintain() {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const File> file = file_;
  const std::uint64_t allowance =
      std::max(checkpoint_size_, std::min<std::uint64_t>(settings_.max_log_bytes, kMostBytesToReplay));
  const bool is_long = size_ - checkpoint_size_ > allowance;
  const bool is_synced = std::exchange(synced_size_, size_) == size_;
  lock.unlock();
  if ((!file || is_long) && note(compact()).ok()) return;
  if (file && !is_synced) static_cast<void>(note(file->sync()));
}

Status HubLog::compact() {
  const std::string path = folder_.path_of(kLog.name);
  ASSIGN_OR_RETURN(AtomicFile next, AtomicFile::create(path));
  RETURN_IF_ERROR(next.append(file_preamble(kLog)));
  const auto write = [&](std::string_view frame) {
    std::string record;
    append_frame(frame, next.size(), record);
    return next.append(record);
  };
  return hub_.checkpoint(write, [&]() -> Status {
    const std::lock_guard lock(mutex_);
    file_.reset();  // Even a commit that fails may have taken its name.
    size_ = synced_size_ = checkpoint_size_ = next.size();
    RETURN_IF_ERROR(next.commit());
    ASSIGN_OR_RETURN(File file, File::open(path, O_WRONLY));
    file_ = std::make_shared<const File>(std::move(file));
    return {};
  });
}

Status HubLog::note(Status status) {
  trouble_.note(status);
  const std::lock_guard lock(mutex_);
  if (!status.ok()) ++failures_;
  return status;
}

StorageStatus HubLog::status() const {
  StorageStatus status;
  status.last_error = trouble_.cause();
  const std::lock_guard lock(mutex_);
  status.snapshot_bytes = checkpoint_size_;
  status.log_bytes = size_ - checkpoint_size_;
  status.failures = failures_;
  return status;
}

}  // namespace sketchcar
