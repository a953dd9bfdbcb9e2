#pragma once

#include <string>
#include <vector>

#include "precompute/files/file.h"

namespace sketchcar {

/// The folder `storage.path`, locked against other processes for as long as this lives. Safe on any thread.
class DataFolder {
 public:
  /// Creates it if need be, and removes the temporary files of a process that died.
  static Result<DataFolder> open(const std::string& path);

  std::string path_of(std::string_view name) const { return fmt::format("{}/{}", path_, name); }
  bool has(std::string_view name) const;
  Result<std::vector<std::string>> names() const;

  // These log what fails.
  void remove(std::string_view name) const;
  /// Moves a file that cannot be used to NAME.unused-N, where nothing reads or removes it, and logs why.
  void set_aside(std::string_view name, std::string_view why) const;
  /// Likewise for a file that is still of some use, and so also stays where it is.
  void keep_aside(std::string_view name, std::string_view why) const;

 private:
  DataFolder(std::string path, File lock) : path_(std::move(path)), lock_(std::move(lock)) {}
  void put_aside(std::string_view name, std::string_view why, int (*put)(const char*, const char*)) const;

  std::string path_;
  File lock_;
};

}  // namespace sketchcar
