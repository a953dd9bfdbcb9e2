#include "precompute/blocks/block_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <charconv>
#include <filesystem>

#include "precompute/files/record_file.h"

namespace sketchcar {
namespace {

constexpr FileKind kBlock{"Sketchcar block", 1};
constexpr std::size_t kFlushBytes = 256 << 10;

std::set<std::uint64_t> numbered_files(const std::string& folder) {
  std::set<std::uint64_t> numbers;
  std::error_code error;
  for (std::filesystem::directory_iterator at(folder, error), end; !error && at != end; at.increment(error)) {
    const std::string name = at->path().filename();
    std::uint64_t number = 0;
    const auto [rest, failure] = std::from_chars(name.data(), name.data() + name.size(), number);
    if (failure == std::errc() && (*rest == '\0' || name.ends_with(".tmp"))) numbers.insert(number);
  }
  return numbers;
}

}  // namespace

BlockFile::BlockFile(BlockFolder& folder, std::uint64_t file_number, std::string_view mapped)
    : number(file_number), bytes(mapped), folder_(folder) {
  folder_.bytes_ += bytes.size();
}

BlockFile::~BlockFile() {
  munmap(const_cast<char*>(bytes.data()), bytes.size());
  if (!is_listed && !folder_.path().empty()) unlink(path().c_str());
  folder_.bytes_ -= bytes.size();
}

std::string BlockFile::path() const { return folder_.path_of(number); }

Status BlockFile::sync() const {
  ASSIGN_OR_RETURN(const File file, File::open(path(), O_RDONLY));
  return file.sync();
}

void touch_pages(std::string_view mapped) {
  constexpr std::size_t kStrideBytes = 1 << 20;  // Meanwhile no other thread can map or unmap memory.
  static const auto page_bytes = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(mapped.data()) % page_bytes;
  char* const first = const_cast<char*>(mapped.data()) - lead;
  for (std::size_t at = 0; at < lead + mapped.size(); at += kStrideBytes)
    madvise(first + at, std::min(kStrideBytes, lead + mapped.size() - at), MADV_POPULATE_READ);
}

BlockWriter::BlockWriter(BlockFolder& folder)
    : folder_(folder), number_(folder.take_number()), pending_(file_preamble(kBlock)) {}

BlockWriter::~BlockWriter() {
  folder_.bytes_ -= written_;
  if (file_ && !folder_.path().empty()) unlink(folder_.path_of(number_).c_str());
}

void BlockWriter::append(std::string_view bytes) {
  pending_.append(bytes);
  if (pending_.size() < kFlushBytes) return;
  if (status_.ok()) status_ = flush();
  pending_.clear();
}

Status BlockWriter::flush() {
  if (!file_) {
    RETURN_IF_ERROR(folder_.create());
    ASSIGN_OR_RETURN(File file, folder_.path().empty()
                                    ? File::in_memory()
                                    : File::open(folder_.path_of(number_), O_RDWR | O_CREAT | O_EXCL));
    file_.emplace(std::move(file));
  }
  RETURN_IF_ERROR(file_->write_at(written_, pending_));
  written_ += pending_.size();
  folder_.bytes_ += pending_.size();
  return {};
}

Result<std::shared_ptr<const BlockFile>> BlockWriter::finish() {
  RETURN_IF_ERROR(status_);
  RETURN_IF_ERROR(flush());
  ASSIGN_OR_RETURN(auto block, folder_.map(file_.value(), number_));
  folder_.bytes_ -= std::exchange(written_, 0);
  file_.reset();
  return block;
}

BlockFolder::BlockFolder(std::string path)
    : path_(std::move(path)),
      earlier_numbers_(numbered_files(path_)),
      next_number_(earlier_numbers_.empty() ? 1 : *earlier_numbers_.rbegin() + 1) {}

std::string BlockFolder::path_of(std::uint64_t number) const {
  return fmt::format("{}/{:08}", path_, number);
}

Status BlockFolder::create() const {
  std::error_code error;
  if (!path_.empty()) std::filesystem::create_directory(path_, error);
  return error ? make_error(ErrorCode::kUnavailable, "cannot create {}: {}", path_, error.message())
               : Status();
}

Result<std::shared_ptr<const BlockFile>> BlockFolder::open(std::uint64_t number) {
  // A later file must not take the name of one that is listed and lost.
  next_number_ = std::max<std::uint64_t>(next_number_, number + 1);
  if (!earlier_numbers_.contains(number)) return {nullptr};
  ASSIGN_OR_RETURN(const File file, File::open(path_of(number), O_RDONLY));
  ASSIGN_OR_RETURN(auto block, map(file, number));
  if (block) block->is_listed = true;
  return block;
}

Result<std::shared_ptr<const BlockFile>> BlockFolder::map(const File& file, std::uint64_t number) {
  ASSIGN_OR_RETURN(const std::uint64_t size, file.size());
  if (size == 0) return {nullptr};
  const void* const start = mmap(nullptr, size, PROT_READ, MAP_SHARED, file.descriptor(), 0);
  if (start == MAP_FAILED) return file_error("map", path_of(number));
  return {
      std::make_shared<BlockFile>(*this, number, std::string_view(static_cast<const char*>(start), size))};
}

void BlockFolder::remove_earlier_files(const std::set<std::uint64_t>& kept) const {
  for (const std::uint64_t number : earlier_numbers_) {
    if (!kept.contains(number)) unlink(path_of(number).c_str());
    unlink((path_of(number) + ".tmp").c_str());
  }
}

}  // namespace sketchcar
