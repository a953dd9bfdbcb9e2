#pragma once

#include <atomic>
#include <memory>
#include <set>
#include <string>

#include "precompute/files/file.h"

namespace sketchcar {

class BlockFolder;

/// An immutable file of sections, mapped into memory. The last owner removes the file, unless the manifest
/// lists it. Safe on any thread.
class BlockFile {
 public:
  /// Takes over a mapping.
  BlockFile(BlockFolder& folder, std::uint64_t file_number, std::string_view mapped);
  BlockFile(const BlockFile&) = delete;
  BlockFile& operator=(const BlockFile&) = delete;
  ~BlockFile();

  std::string path() const;
  /// Must succeed before the manifest lists it.
  Status sync() const;

  const std::uint64_t number;
  const std::string_view bytes;
  mutable std::atomic<bool> is_listed = false;

 private:
  BlockFolder& folder_;
};

/// Brings mapped bytes into memory, and counts as a use of them. It is only advice, and does not fail.
void touch_pages(std::string_view mapped);

/// Writes a block from start to end. Unless it is finished, the file is removed.
class BlockWriter {
 public:
  explicit BlockWriter(BlockFolder& folder);
  BlockWriter(const BlockWriter&) = delete;
  BlockWriter& operator=(const BlockWriter&) = delete;
  ~BlockWriter();

  std::uint64_t size() const { return written_ + pending_.size(); }
  /// A failure is kept for finish() to give.
  void append(std::string_view bytes);
  void align_to(std::size_t bytes) { pending_.append((bytes - size() % bytes) % bytes, '\0'); }
  Result<std::shared_ptr<const BlockFile>> finish();

 private:
  Status flush();

  BlockFolder& folder_;
  const std::uint64_t number_;
  std::optional<File> file_;
  std::uint64_t written_ = 0;
  std::string pending_;
  Status status_;
};

/// Where blocks lie. It must outlive them. Safe on any thread.
class BlockFolder {
 public:
  /// With an empty path, blocks are files in memory. The folder is made when it is first needed.
  explicit BlockFolder(std::string path);

  const std::string& path() const { return path_; }
  std::string path_of(std::uint64_t number) const;
  /// Of all the blocks that are open or being written.
  std::size_t bytes() const { return bytes_; }
  /// Also for other files that are named as blocks are.
  std::uint64_t take_number() { return next_number_++; }
  Status create() const;

  /// For a block that the manifest lists. Gives null if the file is missing or empty.
  Result<std::shared_ptr<const BlockFile>> open(std::uint64_t number);
  /// Removes the files that an earlier process left, but for those with these numbers.
  void remove_earlier_files(const std::set<std::uint64_t>& kept) const;

 private:
  friend BlockFile;
  friend BlockWriter;

  Result<std::shared_ptr<const BlockFile>> map(const File& file, std::uint64_t number);

  const std::string path_;
  std::set<std::uint64_t> earlier_numbers_;
  std::atomic<std::uint64_t> next_number_;
  std::atomic<std::size_t> bytes_ = 0;
};

}  // namespace sketchcar
