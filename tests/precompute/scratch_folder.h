#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>

namespace sketchcar::testing {

/// A new folder, which is removed with all that it holds.
class ScratchFolder {
 public:
  ScratchFolder() {
    if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot create " + path_);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }
  std::string path_of(const std::string& name) const { return path_ + '/' + name; }

  /// Takes the files of `other`, as a kill would leave them. One that is removed meanwhile is left out.
  void copy_from(const std::string& other) const {
    for (const auto& file : std::filesystem::directory_iterator(other)) {
      std::error_code ignored;
      std::filesystem::copy_file(file, path_of(file.path().filename()), ignored);
    }
  }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "sketchcar-test-XXXXXX";
};

inline std::string contents_of(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

inline void replace_file(const std::string& path, const std::string& bytes) {
  std::filesystem::remove(path);  // Overwriting makes some file systems flush.
  std::ofstream(path, std::ios::binary) << bytes;
}

}  // namespace sketchcar::testing
