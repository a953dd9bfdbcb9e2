#include "precompute/files/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <system_error>

namespace sketchcar {
namespace {

std::string temporary_path(const std::string& path) { return path + ".tmp"; }

Status sync_folder_of(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  ASSIGN_OR_RETURN(const File folder,
                   File::open(slash == std::string::npos ? "." : path.substr(0, slash + 1), O_RDONLY));
  return folder.sync();
}

}  // namespace

Error file_error(std::string_view action, std::string_view path) {
  return make_error(ErrorCode::kUnavailable, "cannot {} {}: {}", action, path,
                    std::generic_category().message(errno));
}

Result<File> File::open(std::string path, int flags) {
  const int descriptor = ::open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (descriptor < 0) return file_error("open", path);
  return File(std::move(path), descriptor);
}

Result<File> File::in_memory() {
  const int descriptor = memfd_create("sketchcar", MFD_CLOEXEC);
  if (descriptor < 0) return file_error("create", "a file in memory");
  return File("a file in memory", descriptor);
}

File::File(File&& other) noexcept
    : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

Result<std::uint64_t> File::size() const {
  struct stat facts{};
  if (fstat(descriptor_, &facts) != 0) return file_error("measure", path_);
  return static_cast<std::uint64_t>(facts.st_size);
}

Status File::read_at(std::uint64_t offset, std::size_t count, std::string& out) const {
  out.resize(count);
  for (std::size_t done = 0; done < count;) {
    const ssize_t got =
        pread(descriptor_, out.data() + done, count - done, static_cast<off_t>(offset + done));
    if (got < 0 && errno == EINTR) continue;
    if (got == 0) errno = ENODATA;
    if (got <= 0) return file_error("read", path_);
    done += static_cast<std::size_t>(got);
  }
  return {};
}

Status File::write_at(std::uint64_t offset, std::string_view bytes) const {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t put =
        pwrite(descriptor_, bytes.data() + done, bytes.size() - done, static_cast<off_t>(offset + done));
    if (put < 0 && errno == EINTR) continue;
    if (put < 0) return file_error("write", path_);
    done += static_cast<std::size_t>(put);
  }
  return {};
}

Status File::truncate(std::uint64_t size) const {
  if (ftruncate(descriptor_, static_cast<off_t>(size)) != 0) return file_error("truncate", path_);
  return {};
}

Status File::sync() const {
  if (fsync(descriptor_) != 0) return file_error("sync", path_);
  return {};
}

void File::uncache_before(std::uint64_t offset) const {
  if (offset > 0) posix_fadvise(descriptor_, 0, static_cast<off_t>(offset), POSIX_FADV_DONTNEED);
}

Result<AtomicFile> AtomicFile::create(std::string path) {
  ASSIGN_OR_RETURN(File file, File::open(temporary_path(path), O_WRONLY | O_CREAT | O_TRUNC));
  return AtomicFile(std::move(path), std::move(file));
}

AtomicFile::AtomicFile(AtomicFile&& other) noexcept
    : path_(std::exchange(other.path_, {})), file_(std::move(other.file_)), size_(other.size_) {}

AtomicFile::~AtomicFile() {
  if (!path_.empty()) unlink(temporary_path(path_).c_str());
}

Status AtomicFile::append(std::string_view bytes) {
  RETURN_IF_ERROR(file_.write_at(size_, bytes));
  size_ += bytes.size();
  return {};
}

Status AtomicFile::commit() {
  RETURN_IF_ERROR(file_.sync());
  if (std::rename(temporary_path(path_).c_str(), path_.c_str()) != 0) return file_error("replace", path_);
  return sync_folder_of(std::exchange(path_, {}));
}

Status write_atomically(std::string path, std::string_view bytes) {
  ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::create(std::move(path)));
  RETURN_IF_ERROR(file.append(bytes));
  return file.commit();
}

}  // namespace sketchcar
