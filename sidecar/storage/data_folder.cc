#include "sidecar/storage/data_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "sidecar/support/log.h"

namespace sketchcar {

Result<DataFolder> DataFolder::open(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) {
    return make_error(ErrorCode::kInvalidConfig, "cannot create the data folder {}: {}; set storage.path",
                      path, error.message());
  }
  if (access(path.c_str(), W_OK) != 0) return file_error("write to the data folder (storage.path)", path);
  ASSIGN_OR_RETURN(File lock, File::open(path, O_RDONLY | O_DIRECTORY));
  if (flock(lock.descriptor(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return file_error("lock", path);
    return make_error(ErrorCode::kUnavailable,
                      "another Sketchcar is using the data folder {}; give each its own storage.path", path);
  }
  DataFolder folder(path, std::move(lock));
  ASSIGN_OR_RETURN(const std::vector<std::string> names, folder.names());
  for (const std::string& name : names) {
    if (name == "snapshot.tmp" || (name.starts_with("log-") && name.ends_with(".tmp"))) folder.remove(name);
  }
  return folder;
}

bool DataFolder::has(std::string_view name) const { return access(path_of(name).c_str(), F_OK) == 0; }

Result<std::vector<std::string>> DataFolder::names() const {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator at(path_, error), end; !error && at != end; at.increment(error)) {
    names.push_back(at->path().filename());
  }
  if (error) return make_error(ErrorCode::kUnavailable, "cannot list {}: {}", path_, error.message());
  return names;
}

void DataFolder::remove(std::string_view name) const {
  const std::string path = path_of(name);
  if (unlink(path.c_str()) != 0) log_warning("{}", file_error("remove", path).message);
}

void DataFolder::set_aside(std::string_view name, std::string_view why) const {
  put_aside(name, why, std::rename);
}
void DataFolder::keep_aside(std::string_view name, std::string_view why) const { put_aside(name, why, link); }

void DataFolder::put_aside(std::string_view name, std::string_view why,
                           int (*put)(const char*, const char*)) const {
  std::string aside;
  for (int number = 1; aside.empty() || has(aside); ++number)
    aside = fmt::format("{}.unused-{}", name, number);
  const std::string from = path_of(name);
  const std::string to = path_of(aside);
  const std::string outcome =
      put(from.c_str(), to.c_str()) == 0 ? "It is set aside as " + to : file_error("set aside", from).message;
  log_warning("{} cannot be relied on: {}. {}", from, why, outcome);
}

}  // namespace sketchcar
