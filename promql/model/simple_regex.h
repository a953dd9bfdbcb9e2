#pragma once

#include <absl/container/flat_hash_set.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace sketchcar {

/// An anchored regex made only of literals, groups, `|`, `.`, `.*` and `.+`, as most in dashboards are.
/// It is multiplied out into alternatives, which takes far less time to build and to match than an automaton.
class SimpleRegex {
 public:
  /// Null where `pattern` is not that simple. Every pattern that this accepts is valid.
  static std::unique_ptr<const SimpleRegex> compile(std::string_view pattern, bool dot_matches_newline);

  SimpleRegex(const SimpleRegex&) = delete;
  SimpleRegex& operator=(const SimpleRegex&) = delete;

  bool matches(std::string_view text) const;
  /// All that it matches, sorted and distinct, or null if it has a wildcard.
  const std::vector<std::string>* literals() const { return globs_.empty() ? &literals_ : nullptr; }

 private:
  SimpleRegex(std::vector<std::string> literals, std::vector<std::string> globs, bool dot_matches_newline);

  std::vector<std::string> literals_;
  absl::flat_hash_set<std::string_view> literal_set_;  // Views of `literals_`, where those are many.
  std::vector<std::string> globs_;
  bool dot_matches_newline_;
};

}  // namespace sketchcar
