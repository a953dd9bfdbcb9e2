#include "config/known_keys.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "config/values.h"

namespace sketchcar {
namespace {

constexpr std::size_t kFar = 100;

// Levenshtein's distance.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at <= b.size(); ++at) {
      const std::size_t replaced = diagonal + (letter == b[at - 1] ? 0 : 1);
      diagonal = std::exchange(row[at], std::min({replaced, row[at] + 1, row[at - 1] + 1}));
    }
  }
  return row.back();
}

// Zero where only case and separators differ; kFar where `known` is no likely reading of `written`.
std::size_t distance(std::string_view written, std::string_view known) {
  const auto letters = [](std::string_view key) {
    std::string kept = lower_case(key);
    std::erase_if(kept, [](char c) { return !is_letter(c) && !is_digit(c); });
    return kept;
  };
  const std::string a = letters(written);
  const std::string b = letters(known);
  const std::size_t edits = edit_distance(a, b);
  if (edits <= std::max<std::size_t>(b.size() / 3, b.size() > 3 ? 2 : 1)) return edits;
  const bool is_part = a.size() > 3 && (a.starts_with(b) || b.find(a) != std::string::npos);
  return is_part ? 4 : kFar;
}

std::string place_of(std::string_view section) {
  if (section.empty()) return "at the top level";
  if (section.ends_with("[]")) return fmt::format("in an item of {}", section.substr(0, section.size() - 2));
  return fmt::format("under {}", section);
}

}  // namespace

void KnownKeys::add(const std::string& section, std::string_view key) {
  if (!contains(section, key)) keys_[section].emplace(key);
}

bool KnownKeys::contains(const std::string& section, std::string_view key) const {
  const auto found = keys_.find(section);
  return found != keys_.end() && found->second.contains(key);
}

std::string KnownKeys::advice(const std::string& section, std::string_view key) const {
  if (key.starts_with("\xC2\xA0")) return "it is indented with no-break spaces (U+00A0); use plain ones";
  if (key.find_first_of("={(") != std::string_view::npos)
    return "if this is a query, put it in single quotes";

  std::size_t best = 2 * kFar;
  std::string nearest;
  std::string listed;
  for (const auto& [home, keys] : keys_) {
    for (const std::string& known : keys) {
      const bool is_here = home == section;
      if (is_here) listed.append(listed.empty() ? "" : ", ").append(known);
      // A tie goes to this section. The whole path catches "storage.path" written as one key.
      const bool is_path = !home.empty() && distance(key, home + known) == 0;
      const std::size_t score = (is_path ? 0 : 2 * distance(key, known)) + (is_here ? 0 : 1);
      if (score >= best) continue;
      best = score;
      nearest = is_here        ? fmt::format("did you mean {}?", known)
                : known == key ? fmt::format("it belongs {}", place_of(home))
                               : fmt::format("did you mean {}, {}?", known, place_of(home));
    }
  }
  return nearest.empty() ? fmt::format("the keys {} are {}", place_of(section), listed) : nearest;
}

}  // namespace sketchcar
