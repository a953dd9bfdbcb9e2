#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "promql/model/result.h"

namespace sketchcar {

/// A kUnavailable error such as "cannot write data/plan: No space left on device", from `errno`.
Error file_error(std::string_view action, std::string_view path);

/// An open file or folder. Every failure is a file_error().
class File {
 public:
  /// Takes the flags of open(2).
  static Result<File> open(std::string path, int flags);
  /// One that has no name, and lasts while it is open or mapped.
  static Result<File> in_memory();
  File(File&& other) noexcept;
  File& operator=(File&&) = delete;
  ~File();

  int descriptor() const { return descriptor_; }
  Result<std::uint64_t> size() const;
  Status read_at(std::uint64_t offset, std::size_t count, std::string& out) const;
  Status write_at(std::uint64_t offset, std::string_view bytes) const;
  Status truncate(std::uint64_t size) const;
  Status sync() const;
  /// Only advice: the kernel frees the cached pages that are on disk, and starts to write the others.
  void uncache_before(std::uint64_t offset) const;

 private:
  File(std::string path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}

  std::string path_;
  int descriptor_;
};

/// Replaces a file whole or not at all, whatever crashes. Until commit(), it is written beside its path with
/// ".tmp" added, and destruction removes that. Threads: one writer for each path at a time.
class AtomicFile {
 public:
  static Result<AtomicFile> create(std::string path);
  AtomicFile(AtomicFile&& other) noexcept;
  AtomicFile& operator=(AtomicFile&&) = delete;
  ~AtomicFile();

  std::uint64_t size() const { return size_; }
  Status append(std::string_view bytes);
  /// When this succeeds, the file and its name are on disk.
  Status commit();

 private:
  AtomicFile(std::string path, File file) : path_(std::move(path)), file_(std::move(file)) {}

  std::string path_;  // Empty once there is nothing to remove.
  File file_;
  std::uint64_t size_ = 0;
};

Status write_atomically(std::string path, std::string_view bytes);

}  // namespace sketchcar
