#include "config/workload/files.h"

#include <glob.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "config/values.h"

namespace sketchcar {
namespace {

namespace fs = std::filesystem;

bool is_glob(const std::string& path) { return path.find_first_of("*?[") != std::string::npos; }

// Kubernetes keeps the real files of a mounted ConfigMap in hidden folders, behind links.
bool is_hidden_or_backup(const fs::path& path) {
  const std::string name = lower_case(path.filename().string());
  const auto ends_with = [&name](std::string_view end) { return name.ends_with(end); };
  const std::initializer_list<std::string_view> endings = {"~", ".bak", ".orig", ".swp", ".tmp", ".old"};
  return name.starts_with('.') || name.starts_with('#') || name.starts_with('~') || name == "__macosx" ||
         name == "lost+found" || std::any_of(endings.begin(), endings.end(), ends_with);
}

std::vector<fs::path> matches_of(const std::string& base, const std::string& pattern) {
  std::string literal_base;
  for (const char c : base) literal_base += is_glob({c}) || c == '\\' ? std::string{'\\', c} : std::string{c};
  glob_t found{};
  std::vector<fs::path> paths;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): only the expansion of ~, which is off, shares state.
  if (glob((fs::path(literal_base) / pattern).c_str(), 0, nullptr, &found) == 0) {
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
  globfree(&found);
  return paths;
}

class Search {
 public:
  std::vector<FoundFile> files;

  void visit(const fs::path& path, bool is_named) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    const bool is_unreadable = static_cast<bool>(error);
    const std::string identity = fs::weakly_canonical(path, error).string();
    if (fs::is_directory(status)) {
      if (folders_.insert(identity).second && !visit_folder(path))
        files.push_back({path.string(), identity, is_named});
    } else if (is_named || is_unreadable || fs::is_regular_file(status)) {
      files.push_back({path.string(), identity, is_named});
    }
  }

 private:
  /// Returns whether it could be listed.
  bool visit_folder(const fs::path& folder) {
    std::error_code error;
    std::set<fs::path> entries;
    for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
         entry.increment(error)) {
      entries.insert(entry->path());
    }
    if (error) return false;
    for (const fs::path& entry : entries) {
      const bool is_wanted = has_data_extension(entry.string()) || fs::is_directory(entry, error);
      if (is_wanted && !is_hidden_or_backup(entry)) visit(entry, false);
    }
    return true;
  }

  std::set<std::string> folders_;
};

}  // namespace

std::vector<FoundFile> find_files(const std::string& base, const std::string& path) {
  const fs::path whole = fs::path(base) / path;
  std::error_code error;
  Search search;
  if (!is_glob(path) || fs::exists(whole, error)) {
    search.visit(whole, true);
    return std::move(search.files);
  }
  for (const fs::path& match : matches_of(base, path)) {
    if (!is_hidden_or_backup(match)) search.visit(match, false);
  }
  return std::move(search.files);
}

std::string folder_of(std::string_view file) { return fs::path(file).parent_path().string(); }

bool is_regular_file(const std::string& path) {
  std::error_code error;
  return fs::is_regular_file(path, error);
}

bool is_folder_or_glob(const std::string& path) {
  std::error_code error;
  return fs::is_directory(path, error) || (is_glob(path) && !fs::exists(path, error));
}

bool has_data_extension(std::string_view name) {
  std::string lower = lower_case(name);
  if (lower.ends_with(".gz")) lower.erase(lower.rfind('.'));
  return lower.ends_with(".json") || lower.ends_with(".yaml") || lower.ends_with(".yml") ||
         lower.ends_with(".rules");
}

}  // namespace sketchcar
