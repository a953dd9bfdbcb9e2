#include "precompute/files/record_file.h"

#include <fcntl.h>
#include <xxhash.h>

#include <bit>
#include <cstddef>
#include <cstring>

#include "precompute/files/parse_message.h"
#include "precompute/files/preamble.pb.h"

namespace sketchcar {
namespace {

constexpr std::size_t kFlushBytes = std::size_t{1} << 20;

/// The length has a check of its own, so that a damaged one is not taken for a torn end.
struct Frame {
  std::uint64_t record_hash;
  std::uint32_t length;
  std::uint32_t frame_hash;

  std::uint32_t hash_at(std::uint64_t offset) const {
    return static_cast<std::uint32_t>(XXH3_64bits_withSeed(this, offsetof(Frame, frame_hash), offset));
  }
};
static_assert(sizeof(Frame) == 16 && std::endian::native == std::endian::little);

}  // namespace

std::string file_preamble(FileKind kind) {
  files::Preamble preamble;
  preamble.set_kind(std::string(kind.name));
  preamble.set_version(kind.version);
  std::string bytes;
  append_frame(preamble.SerializeAsString(), 0, bytes);
  return bytes;
}

void append_frame(std::string_view record, std::uint64_t out_offset, std::string& out) {
  append_frame({}, record, out_offset, out);
}

void append_frame(std::string_view head, std::string_view tail, std::uint64_t out_offset, std::string& out) {
  const std::size_t start = out.size();
  out.append(sizeof(Frame), '\0').append(head).append(tail);
  const std::string_view record = std::string_view(out).substr(start + sizeof(Frame));
  Frame frame{XXH3_64bits(record.data(), record.size()), static_cast<std::uint32_t>(record.size()), 0};
  frame.frame_hash = frame.hash_at(out_offset + start);
  std::memcpy(out.data() + start, &frame, sizeof frame);
}

Result<RecordWriter> RecordWriter::create(std::string path, FileKind kind) {
  ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::create(std::move(path)));
  return RecordWriter(std::move(file), file_preamble(kind));
}

Status RecordWriter::add(std::string_view record) {
  append_frame(record, file_.size(), pending_);
  if (pending_.size() < kFlushBytes) return {};
  RETURN_IF_ERROR(file_.append(pending_));
  pending_.clear();
  return {};
}

Result<std::uint64_t> RecordWriter::commit() {
  append_frame("", file_.size(), pending_);
  RETURN_IF_ERROR(file_.append(pending_));
  RETURN_IF_ERROR(file_.commit());
  return file_.size();
}

Status write_records(std::string path, FileKind kind, std::span<const std::string> records) {
  ASSIGN_OR_RETURN(RecordWriter writer, RecordWriter::create(std::move(path), kind));
  for (const std::string& record : records) RETURN_IF_ERROR(writer.add(record));
  RETURN_IF_ERROR(writer.commit());
  return {};
}

Status read_records(std::string path, FileKind kind, const std::function<Status(std::string_view)>& visit) {
  using Found = RecordReader::Found;
  ASSIGN_OR_RETURN(RecordReader reader, RecordReader::open(std::move(path), kind));
  for (;;) {
    const std::uint64_t offset = reader.offset();
    if (const Found found = reader.next(); found != Found::kRecord) {
      const bool is_short = found == Found::kEnd || found == Found::kTornEnd;
      return make_error(ErrorCode::kCorrupt, "the record at byte {} {}", offset,
                        is_short ? "is cut short" : "fails its checksum");
    }
    if (reader.record().empty()) return {};
    RETURN_IF_ERROR(visit(reader.record()));
  }
}

Result<RecordReader> RecordReader::open(std::string path, FileKind kind) {
  ASSIGN_OR_RETURN(File file, File::open(std::move(path), O_RDONLY));
  ASSIGN_OR_RETURN(const std::uint64_t size, file.size());
  RecordReader reader(std::move(file), size);
  if (reader.next() != Found::kRecord) return Error{ErrorCode::kCorrupt, "its first record is damaged"};
  ASSIGN_OR_RETURN(const auto preamble, parse_message<files::Preamble>(reader.record()));
  if (preamble.kind() != kind.name) return make_error(ErrorCode::kCorrupt, "it is not a {}", kind.name);
  if (preamble.version() > kind.version) {
    return make_error(ErrorCode::kUnsupported, "it has format version {}, and this Sketchcar reads up to {}",
                      preamble.version(), kind.version);
  }
  return reader;
}

RecordReader::Found RecordReader::next() {
  Frame frame{};
  if (offset_ == size_) return Found::kEnd;
  if (size_ - offset_ < sizeof frame) return Found::kTornEnd;
  if (!file_.read_at(offset_, sizeof frame, record_).ok()) return Found::kBadFrame;
  std::memcpy(&frame, record_.data(), sizeof frame);
  if (frame.frame_hash != frame.hash_at(offset_)) return Found::kBadFrame;
  if (size_ - offset_ - sizeof frame < frame.length) return Found::kTornEnd;
  const bool was_read = file_.read_at(offset_ + sizeof frame, frame.length, record_).ok();
  offset_ += sizeof frame + frame.length;
  return was_read && XXH3_64bits(record_.data(), record_.size()) == frame.record_hash ? Found::kRecord
                                                                                      : Found::kBadRecord;
}

}  // namespace sketchcar
