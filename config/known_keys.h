#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>

namespace sketchcar {

/// The keys that each section takes. A section is named by its path: "storage", "queries[]", or "" for the
/// top.
class KnownKeys {
 public:
  void add(const std::string& section, std::string_view key);
  bool contains(const std::string& section, std::string_view key) const;

  /// What to do about a key that `section` does not take.
  std::string advice(const std::string& section, std::string_view key) const;

 private:
  std::map<std::string, std::set<std::string, std::less<>>> keys_;
};

}  // namespace sketchcar
