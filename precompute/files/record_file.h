#pragma once

#include <functional>
#include <span>

#include "precompute/files/file.h"

// Files of checksummed records. docs/formats.md has the layout.

namespace sketchcar {

/// What a file's first record says of it.
struct FileKind {
  std::string_view name;
  std::int64_t version = 1;  ///< Written, and the newest that can be read.
};

/// The bytes with which a file of this kind starts.
std::string file_preamble(FileKind kind);
/// Appends `record` in its frame to `out`, whose first byte is to lie at `out_offset` in the file.
void append_frame(std::string_view record, std::uint64_t out_offset, std::string& out);
/// The same for a record that is `head` and then `tail`, which spares joining them first.
void append_frame(std::string_view head, std::string_view tail, std::uint64_t out_offset, std::string& out);

/// Writes a whole file atomically, in bounded memory.
class RecordWriter {
 public:
  static Result<RecordWriter> create(std::string path, FileKind kind);

  /// Requires a record that is not empty.
  Status add(std::string_view record);
  /// Returns the size of the file, which is then on disk.
  Result<std::uint64_t> commit();

 private:
  RecordWriter(AtomicFile file, std::string preamble)
      : file_(std::move(file)), pending_(std::move(preamble)) {}

  AtomicFile file_;
  std::string pending_;
};

Status write_records(std::string path, FileKind kind, std::span<const std::string> records);

/// Visits each record of a file that RecordWriter wrote, and stops at the first failure. That is kCorrupt for
/// a damaged or incomplete file, kUnsupported for a newer version, and kUnavailable if it cannot be read.
Status read_records(std::string path, FileKind kind, const std::function<Status(std::string_view)>& visit);

/// Reads a file that may end anywhere, as one does that grows by appending.
class RecordReader {
 public:
  enum class Found {
    kRecord,
    kBadRecord,  ///< One record is damaged, and reading may go on.
    kEnd,
    kTornEnd,   ///< The file ends within a record.
    kBadFrame,  ///< Nothing from here on can be read.
  };

  /// Fails as read_records() does.
  static Result<RecordReader> open(std::string path, FileKind kind);

  Found next();
  std::string_view record() const { return record_; }  // Until the next call.
  /// Where the last whole frame ends.
  std::uint64_t offset() const { return offset_; }

 private:
  RecordReader(File file, std::uint64_t size) : file_(std::move(file)), size_(size) {}

  File file_;
  std::uint64_t size_;
  std::uint64_t offset_ = 0;
  std::string record_;
};

}  // namespace sketchcar
