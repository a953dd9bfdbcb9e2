#include "sidecar/hub/hub_log.h"

#include <fcntl.h>

#include "precompute/files/record_file.h"

namespace sketchcar {
namespace {

constexpr FileKind kLog{"hub-log", 2};
constexpr std::uint64_t kMostBytesToReplay = 16 * kMebibyte;  // Unless the checkpoint is larger still.

}  // namespace

HubLog::~HubLog() { sync(); }

void HubLog::replay(const std::function<void(std::string_view)>& take) {
  if (!folder_.has(kLog.name)) return;
  if (const Status status = read_all(take); !status.ok())
    folder_.keep_aside(kLog.name, status.error().message);
}

Status HubLog::read_all(const std::function<void(std::string_view)>& take) const {
  ASSIGN_OR_RETURN(RecordReader reader, RecordReader::open(folder_.path_of(kLog.name), kLog));
  const Error damage{ErrorCode::kCorrupt, "a record in it is damaged; edges will send what they still have"};
  for (Status status;;) {
    switch (reader.next()) {
      case RecordReader::Found::kRecord: take(reader.record()); break;
      case RecordReader::Found::kBadRecord: status = damage; break;
      case RecordReader::Found::kBadFrame: return damage;
      case RecordReader::Found::kTornEnd:  // That frame was never acknowledged.
      case RecordReader::Found::kEnd: return status;
    }
  }
}

Status HubLog::append(std::string_view record) {
  if (!file_) return Error{ErrorCode::kUnavailable, trouble_.cause()};
  std::string framed;
  append_frame(record, size_, framed);
  Status status = file_->write_at(size_, framed);
  if (status.ok()) {
    size_ += framed.size();
  } else if (!file_->truncate(size_).ok()) {
    file_.reset();
  }
  return note(std::move(status));
}

void HubLog::sync() {
  if (file_ && std::exchange(synced_size_, size_) != size_) static_cast<void>(note(file_->sync()));
}

bool HubLog::needs_checkpoint() const {
  const std::uint64_t allowance = std::min<std::uint64_t>(settings_.max_log_bytes, kMostBytesToReplay);
  return !file_ || size_ - checkpoint_size_ > std::max<std::uint64_t>(checkpoint_size_, allowance);
}

void HubLog::checkpoint(const std::function<Status(const Write&)>& fill) {
  static_cast<void>(note(replace(fill)));
}

Status HubLog::replace(const std::function<Status(const Write&)>& fill) {
  const std::string path = folder_.path_of(kLog.name);
  ASSIGN_OR_RETURN(AtomicFile next, AtomicFile::create(path));
  RETURN_IF_ERROR(next.append(file_preamble(kLog)));
  RETURN_IF_ERROR(fill([&](std::string_view record) {
    std::string framed;
    append_frame(record, next.size(), framed);
    return next.append(framed);
  }));
  file_.reset();  // Even a commit that fails may have taken its name.
  size_ = checkpoint_size_ = synced_size_ = next.size();
  RETURN_IF_ERROR(next.commit());
  ASSIGN_OR_RETURN(File file, File::open(path, O_WRONLY));
  file_.emplace(std::move(file));
  return {};
}

Status HubLog::note(Status status) {
  trouble_.note(status);
  if (!status.ok()) ++failures_;
  return status;
}

StorageStatus HubLog::status() const {
  StorageStatus status;
  status.last_error = trouble_.cause();
  status.snapshot_bytes = checkpoint_size_;
  status.log_bytes = std::max<std::uint64_t>(size_, status.snapshot_bytes) - status.snapshot_bytes;
  status.failures = failures_;
  return status;
}

}  // namespace sketchcar
