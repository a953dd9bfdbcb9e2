#include "promql/model/simple_regex.h"

#include <algorithm>
#include <optional>

#include "promql/model/ascii.h"
#include "promql/model/utf8.h"

namespace sketchcar {
namespace {

// A glob's wildcards are two bytes that UTF-8 never holds.
constexpr char kAnyCharacter = '\xFF';
constexpr char kAnyRun = '\xFE';

// Past these, an automaton is the cheaper matcher.
constexpr std::size_t kMaxGlobs = 16;
constexpr std::size_t kMaxGlobSize = 128;
constexpr int kMaxGroupDepth = 8;
constexpr std::size_t kExpansionBytesPerPatternByte = 128;
constexpr std::size_t kMaxExpansionBytes = 4 << 20;

constexpr std::size_t kMaxScannedLiterals = 4;

using Alternatives = std::vector<std::string>;

/// Turns `a(b|c.*)` into the alternatives `ab` and `ac<any run>`.
class Expander {
 public:
  explicit Expander(std::string_view pattern)
      : rest_(pattern),
        budget_bytes_(std::min(kExpansionBytesPerPatternByte * (pattern.size() + 64), kMaxExpansionBytes)) {}

  std::optional<Alternatives> expand() {
    skip("^");
    Alternatives all;
    if (!read_alternation(all, 0) || !rest_.empty()) return std::nullopt;
    return all;
  }

 private:
  bool skip(std::string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  bool read_alternation(Alternatives& all, int depth) {
    do {
      const std::size_t first = all.size();
      all.push_back(read_glob());
      while (skip("(?:") || skip("(")) {
        Alternatives group;
        if (depth == kMaxGroupDepth || !read_alternation(group, depth + 1) || !skip(")")) return false;
        if (!multiply(all, first, group, read_glob())) return false;
      }
    } while (skip("|"));
    return true;
  }

  // Stops at whatever is neither a literal nor a wildcard.
  std::string read_glob() {
    std::string glob;
    while (!rest_.empty()) {
      if (skip(".")) {
        const bool may_be_empty = skip("*");
        if (!may_be_empty) glob += kAnyCharacter;
        if (may_be_empty || skip("+")) glob += kAnyRun;
      } else if (rest_ == "$") {
        rest_ = {};
      } else if (rest_[0] == '\\' && rest_.size() > 1 && is_punctuation(rest_[1])) {
        glob += rest_[1];
        rest_.remove_prefix(2);
      } else if (is_plain(rest_[0])) {
        const auto size = std::find_if_not(rest_.begin(), rest_.end(), is_plain) - rest_.begin();
        glob += rest_.substr(0, size);
        rest_.remove_prefix(size);
      } else {
        break;
      }
    }
    return glob;
  }

  // Replaces the alternatives from `first` on by each of them, then each of `middles`, then `tail`.
  bool multiply(Alternatives& all, std::size_t first, const Alternatives& middles, const std::string& tail) {
    const Alternatives heads(all.begin() + static_cast<std::ptrdiff_t>(first), all.end());
    all.resize(first);
    for (const std::string& head : heads) {
      for (const std::string& middle : middles) {
        const std::size_t bytes = sizeof(std::string) + head.size() + middle.size() + tail.size();
        if (bytes > budget_bytes_) return false;
        budget_bytes_ -= bytes;
        all.emplace_back(head).append(middle).append(tail);
      }
    }
    return true;
  }

  static bool is_punctuation(char c) { return c >= ' ' && c <= '~' && !is_letter(c) && !is_digit(c); }
  static bool is_plain(char c) {
    constexpr std::string_view kSpecial = "\\.+*?()|[]{}^$\n";
    return is_word_character(c) || kSpecial.find(c) == std::string_view::npos;
  }

  std::string_view rest_;
  std::size_t budget_bytes_;
};

bool has_wildcard(const std::string& glob) {
  return std::any_of(glob.begin(), glob.end(), [](char c) { return c == kAnyCharacter || c == kAnyRun; });
}

std::size_t after_character(std::string_view text, std::size_t at) {
  do {
    ++at;
  } while (at < text.size() && is_utf8_continuation(text[at]));
  return at;
}

// On a mismatch only the latest run needs to grow: whatever an earlier run could take, it can take too.
bool glob_matches(std::string_view glob, std::string_view text) {
  std::size_t in_glob = 0;
  std::size_t after_run = 0;
  std::size_t run_end = 0;
  for (std::size_t at = 0; at < text.size();) {
    const bool has_more = in_glob < glob.size();
    if (has_more && glob[in_glob] == kAnyRun) {
      after_run = ++in_glob;
      if (after_run == glob.size()) return true;
      run_end = at;
    } else if (has_more && (glob[in_glob] == kAnyCharacter || glob[in_glob] == text[at])) {
      at = glob[in_glob++] == kAnyCharacter ? after_character(text, at) : at + 1;
    } else if (after_run != 0) {
      in_glob = after_run;
      at = run_end = after_character(text, run_end);
    } else {
      return false;
    }
  }
  return glob.find_first_not_of(kAnyRun, in_glob) == std::string_view::npos;
}

}  // namespace

std::unique_ptr<const SimpleRegex> SimpleRegex::compile(std::string_view pattern, bool dot_matches_newline) {
  std::optional<Alternatives> all = is_valid_utf8(pattern) ? Expander(pattern).expand() : std::nullopt;
  if (!all) return nullptr;
  Alternatives globs;
  std::copy_if(all->begin(), all->end(), std::back_inserter(globs), has_wildcard);
  const auto is_long = [](const std::string& glob) { return glob.size() > kMaxGlobSize; };
  if (globs.size() > kMaxGlobs || std::any_of(globs.begin(), globs.end(), is_long)) return nullptr;
  if (!globs.empty()) std::erase_if(*all, has_wildcard);
  return std::unique_ptr<const SimpleRegex>(
      new SimpleRegex(*std::move(all), std::move(globs), dot_matches_newline));
}

SimpleRegex::SimpleRegex(Alternatives literals, Alternatives globs, bool dot_matches_newline)
    : literals_(std::move(literals)), globs_(std::move(globs)), dot_matches_newline_(dot_matches_newline) {
  if (!std::is_sorted(literals_.begin(), literals_.end())) std::sort(literals_.begin(), literals_.end());
  literals_.erase(std::unique(literals_.begin(), literals_.end()), literals_.end());
  if (literals_.size() > kMaxScannedLiterals) literal_set_ = {literals_.begin(), literals_.end()};
}

bool SimpleRegex::matches(std::string_view text) const {
  if (literal_set_.empty() ? std::find(literals_.begin(), literals_.end(), text) != literals_.end()
                           : literal_set_.contains(text)) {
    return true;
  }
  // No glob holds a newline, so only a dot could match one.
  return std::any_of(globs_.begin(), globs_.end(),
                     [text](const std::string& glob) { return glob_matches(glob, text); }) &&
         (dot_matches_newline_ || text.find('\n') == std::string_view::npos);
}

}  // namespace sketchcar
