#include "sidecar/cli/backup.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include <filesystem>
#include <map>

#include "precompute/files/file.h"
#include "sidecar/cli/serve.h"

namespace sketchcar {
namespace {

namespace fs = std::filesystem;

/// By path within the folder. An open file stays readable, whatever the server replaces or removes.
using OpenFiles = std::map<fs::path, File>;

/// Changes whenever the server replaces a file after which it removes others.
std::vector<std::pair<ino_t, std::int64_t>> stamp_of(const fs::path& folder) {
  std::vector<std::pair<ino_t, std::int64_t>> stamp;
  for (const char* name : {"blocks/manifest", "blocks/manifest.copy", "snapshot", "hub-log"}) {
    struct stat facts{};
    const bool is_there = stat((folder / name).c_str(), &facts) == 0;
    stamp.emplace_back(facts.st_ino,
                       is_there && name != std::string_view("hub-log") ? facts.st_mtim.tv_nsec : 0);
  }
  return stamp;
}

Result<OpenFiles> open_all(const fs::path& folder) {
  OpenFiles files;
  for (const fs::path& within : {fs::path(), fs::path("blocks")}) {
    std::error_code error;
    for (fs::directory_iterator at(folder / within, error), end; !error && at != end; at.increment(error)) {
      if (std::error_code gone; !at->is_regular_file(gone) || at->path().extension() == ".tmp") continue;
      Result<File> file = File::open(at->path(), O_RDONLY);
      if (!file.ok() && fs::exists(at->path())) return file.error();
      if (file.ok()) files.emplace(within / at->path().filename(), *std::move(file));
    }
    if (error && (within.empty() || error != std::errc::no_such_file_or_directory))
      return make_error(ErrorCode::kUnavailable, "cannot list {}: {}", (folder / within).string(),
                        error.message());
  }
  return files;
}

Result<std::uint64_t> copy(const File& from, const fs::path& to) {
  ASSIGN_OR_RETURN(const std::uint64_t size, from.size());
  ASSIGN_OR_RETURN(const File file, File::open(to, O_WRONLY | O_CREAT | O_EXCL));
  for (std::uint64_t done = 0; done < size;) {
    const ssize_t sent = sendfile(file.descriptor(), from.descriptor(), nullptr, size - done);
    if (sent < 0) return file_error("write", to.string());
    if (sent == 0) break;
    done += static_cast<std::uint64_t>(sent);
  }
  RETURN_IF_ERROR(file.sync());
  return size;
}

}  // namespace

Status back_up(const std::optional<std::string>& config, const std::string& destination) {
  constexpr int kMostAttempts = 100;
  ASSIGN_OR_RETURN(const Settings settings, settings_for({.config = config}));
  const fs::path folder = settings.storage.path;
  if (std::error_code error; fs::exists(destination) && !fs::is_empty(destination, error))
    return make_error(ErrorCode::kInvalidConfig, "{} is not empty; name a new folder", destination);
  raise_descriptor_limit();
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    const auto stamp = stamp_of(folder);
    ASSIGN_OR_RETURN(const OpenFiles files, open_all(folder));
    if (stamp_of(folder) != stamp) continue;
    fs::create_directories(destination);
    fs::permissions(destination,
                    fs::perms::owner_all);  // The data folder may lie in one that others cannot enter.
    std::uint64_t bytes = 0;
    for (const auto& [path, file] : files) {
      fs::create_directories((destination / path).parent_path());
      ASSIGN_OR_RETURN(const std::uint64_t size, copy(file, destination / path));
      bytes += size;
    }
    fmt::print("copied {} files of {} bytes from {} to {}\n", files.size(), bytes, folder.string(),
               destination);
    return {};
  }
  return make_error(ErrorCode::kUnavailable, "{} kept changing while its files were opened; try again",
                    folder.string());
}

}  // namespace sketchcar
