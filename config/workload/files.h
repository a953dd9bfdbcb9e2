#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sketchcar {

struct FoundFile {
  std::string path;
  std::string identity;   ///< The same for every link to it.
  bool is_named = false;  ///< By itself, and not through a folder or a glob.
};

/// The files that `path`, relative to the folder `base`, stands for, in order of name. Folders are searched
/// at any depth for JSON and YAML, leaving out hidden files and editors' backups. What cannot be looked into
/// is listed too, so that reading it gives the cause.
std::vector<FoundFile> find_files(const std::string& base, const std::string& path);

/// Empty for a file in the working folder.
std::string folder_of(std::string_view file);
bool is_regular_file(const std::string& path);
bool is_folder_or_glob(const std::string& path);
/// Whether `name` ends as a file of JSON or YAML does, maybe with ".gz" after that.
bool has_data_extension(std::string_view name);

}  // namespace sketchcar
