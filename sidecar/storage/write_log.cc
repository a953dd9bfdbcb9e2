#include "sidecar/storage/write_log.h"

#include <fcntl.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include "config/settings.h"
#include "sidecar/storage/log_format.h"
#include "sidecar/storage/write_log.pb.h"
#include "sidecar/support/log.h"

namespace sketchcar {
namespace {

using namespace log_format;

/// A request's record, up to the first byte of its body. To set the body in the message would copy it.
std::string record_before_body(const HttpRequest& request, Millis received_at) {
  constexpr std::uint32_t kLengthDelimited = 2;
  log::Record record;
  record.set_received_at(received_at);
  record.set_content_type(std::string(request.headers.get("Content-Type")));
  record.set_content_encoding(std::string(request.headers.get("Content-Encoding")));
  std::string bytes = record.SerializeAsString();
  {
    google::protobuf::io::StringOutputStream stream(&bytes);
    google::protobuf::io::CodedOutputStream out(&stream);
    out.WriteTag(log::Record::kBodyFieldNumber << 3 | kLengthDelimited);
    out.WriteVarint64(request.body.size());
  }
  return bytes;
}

}  // namespace

struct WriteLog::Segment {
  Status append(std::string_view head, std::string_view tail = {}) {
    // What a failed write left behind would read as damage once a shorter record lay over it.
    if (has_debris) RETURN_IF_ERROR(file.truncate(size));
    std::string frame;
    append_frame(head, tail, size, frame);
    has_debris = true;
    RETURN_IF_ERROR(file.write_at(size, frame));
    has_debris = false;
    size += frame.size();
    return {};
  }

  Status seal(bool has_successor) {
    RETURN_IF_ERROR(file.sync());  // Or the seal might reach the disk before what it vouches for.
    log::Record record;
    record.set_has_successor(has_successor ? 1 : 0);
    RETURN_IF_ERROR(append(record.SerializeAsString()));
    return file.sync();
  }

  File file;
  std::uint64_t size = 0;
  bool has_debris = false;
  bool has_requests = false;
  bool needs_sync = false;
};

WriteLog::WriteLog(const DataFolder& folder, LogEnd end)
    : folder_(folder), bytes_(end.bytes), number_(end.next_segment), unsealed_(std::move(end.unsealed)) {
  if (const Status status = ensure_segment(); !status.ok())
    log_error("writes will be refused: {}", status.error().message);
}

WriteLog::~WriteLog() = default;

Result<std::shared_ptr<WriteLog::Segment>> WriteLog::start_segment(std::int64_t number) const {
  const std::string path = folder_.path_of(segment_name(number));
  log::Record record;
  record.set_boot_id(boot_id());
  std::string start = file_preamble(kSegment);
  append_frame(record.SerializeAsString(), 0, start);
  RETURN_IF_ERROR(write_atomically(path, start));
  ASSIGN_OR_RETURN(File file, File::open(path, O_WRONLY));
  return std::make_shared<Segment>(Segment{std::move(file), start.size()});
}

Status WriteLog::ensure_segment() {
  if (current_ != nullptr) return {};
  ASSIGN_OR_RETURN(current_, start_segment(number_));
  return {};
}

Status WriteLog::append(const HttpRequest& request, Millis received_at) {
  const std::string head = record_before_body(request, received_at);
  std::unique_lock lock(mutex_);
  RETURN_IF_ERROR(ensure_segment());
  const std::uint64_t size_before = current_->size;
  RETURN_IF_ERROR(current_->append(head, request.body));
  current_->has_requests = current_->needs_sync = true;
  bytes_ += head.size() + request.body.size();

  // Only a restart reads the log. Left in the page cache, it would take new memory for every byte, which is
  // slow in a virtual machine and crowds out Prometheus's blocks.
  constexpr std::uint64_t kUncacheBytes = 4 * kMebibyte;
  const std::uint64_t finished = current_->size / kUncacheBytes * kUncacheBytes;
  if (finished <= size_before) return {};
  const std::shared_ptr<const Segment> segment = current_;
  lock.unlock();
  segment->file.uncache_before(finished);
  return {};
}

Status WriteLog::sync() {
  const std::lock_guard only_one(syncing_);
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Segment> segment = current_;
  if (segment == nullptr) return {};
  const bool needs_sync = std::exchange(segment->needs_sync, false);
  lock.unlock();
  if (needs_sync) RETURN_IF_ERROR(segment->file.sync());
  return seal_predecessors();
}

// Requires `syncing_`, and that the current segment exists.
Status WriteLog::seal_predecessors() {
  std::unique_lock lock(mutex_);
  while (!unsealed_.empty()) {
    const auto [number, size] = *unsealed_.begin();
    lock.unlock();
    ASSIGN_OR_RETURN(File file, File::open(folder_.path_of(segment_name(number)), O_WRONLY));
    Segment segment{.file = std::move(file), .size = size, .has_debris = true};
    RETURN_IF_ERROR(segment.seal(true));
    lock.lock();
    unsealed_.erase(number);
  }
  return {};
}

Result<std::int64_t> WriteLog::rotate() {
  std::unique_lock lock(mutex_);
  RETURN_IF_ERROR(ensure_segment());
  if (!current_->has_requests) return number_;
  const std::int64_t number = number_ + 1;
  lock.unlock();
  ASSIGN_OR_RETURN(std::shared_ptr<Segment> next, start_segment(number));
  const std::lock_guard no_writes(turnstile_);
  const std::lock_guard swapping(mutex_);
  unsealed_[number_] = current_->size;
  current_ = std::move(next);
  return number_ = number;
}

void WriteLog::drop_before(std::int64_t segment) {
  const std::lock_guard not_sealing(syncing_);
  {
    const std::lock_guard lock(mutex_);
    unsealed_.erase(unsealed_.begin(), unsealed_.lower_bound(segment));
    if (segment == number_ && current_ != nullptr) bytes_ = current_->size;
  }
  const Result<std::vector<std::int64_t>> numbers = list_segments(folder_);
  if (!numbers.ok()) {
    log_warning("{}", numbers.error().message);
    return;
  }
  for (const std::int64_t number : *numbers) {
    if (number < segment) folder_.remove(segment_name(number));
  }
}

Status WriteLog::close() {
  RETURN_IF_ERROR(sync());
  const std::lock_guard lock(mutex_);
  return current_ != nullptr ? current_->seal(false) : Status();
}

}  // namespace sketchcar
