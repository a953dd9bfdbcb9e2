#include "promql/model/go_regex.h"

#include <re2/re2.h>

#include <algorithm>
#include <charconv>

namespace sketchcar {
namespace {

constexpr PrometheusVersion kShortGroupNames{2, 51};

Error invalid(std::string_view problem, std::string_view part) {
  return make_error(ErrorCode::kBadData, "error parsing regexp: {}: `{}`", problem, part);
}

// The size of the escape, quoted stretch, class opener or plain byte that starts `rest`.
std::size_t piece_size(std::string_view rest, bool in_class) {
  const auto through = [rest](std::string_view end, std::size_t otherwise) {
    const std::size_t at = rest.find(end, 2);
    return at == std::string_view::npos ? otherwise : at + end.size();
  };
  if (rest.starts_with("\\Q")) return through("\\E", rest.size());
  if (rest.starts_with('\\')) return std::min<std::size_t>(2, rest.size());
  if (in_class) return rest.starts_with("[:") ? through(":]", 1) : 1;
  if (rest.starts_with("[^]")) return 3;
  return rest.starts_with("[]") ? 2 : 1;
}

// Go lacks RE2's `\C`, and has `(?<name>` beside `(?P<name>`.
Result<std::string> to_re2_syntax(std::string_view pattern, PrometheusVersion version) {
  std::string translated;
  bool in_class = false;
  for (std::string_view rest = pattern; !rest.empty();) {
    if (!in_class && rest.starts_with("(?<")) {
      if (version < kShortGroupNames) return invalid("invalid or unsupported Perl syntax", "(?<");
      translated += "(?P<";
      rest.remove_prefix(3);
      continue;
    }
    const std::string_view piece = rest.substr(0, piece_size(rest, in_class));
    if (piece == "\\C") return invalid("invalid escape sequence", piece);
    // 2.x wraps the text in parentheses, and an open quote swallows the closing one.
    if (version.major < 3 && piece.starts_with("\\Q") && !piece.ends_with("\\E")) {
      return invalid("missing closing )", pattern);
    }
    in_class = in_class ? piece != "]" : piece.starts_with('[');
    translated += piece;
    rest.remove_prefix(piece.size());
  }
  return translated;
}

std::string_view go_problem(RE2::ErrorCode code) {
  switch (code) {
    case RE2::ErrorBadEscape: return "invalid escape sequence";
    case RE2::ErrorBadCharClass: return "invalid character class";
    case RE2::ErrorBadCharRange: return "invalid character class range";
    case RE2::ErrorMissingBracket: return "missing closing ]";
    case RE2::ErrorMissingParen: return "missing closing )";
    case RE2::ErrorUnexpectedParen: return "unexpected )";
    case RE2::ErrorTrailingBackslash: return "trailing backslash at end of expression";
    case RE2::ErrorRepeatArgument: return "missing argument to repetition operator";
    case RE2::ErrorRepeatSize: return "invalid repeat count";
    case RE2::ErrorRepeatOp: return "invalid nested repetition operator";
    case RE2::ErrorBadUTF8: return "invalid UTF-8";
    case RE2::ErrorBadNamedCapture: return "invalid named capture";
    default: return "invalid or unsupported Perl syntax";
  }
}

std::size_t count_unicode_classes(std::string_view pattern) {
  std::size_t count = 0;
  for (std::size_t at = 1; at < pattern.size(); ++at)
    count += pattern[at - 1] == '\\' && (pattern[at] == 'p' || pattern[at] == 'P') ? 1 : 0;
  return count;
}

// No fewer than the times that counts such as {2,5} repeat any one part. RE2 allows no more than 1,000,
// nested or not.
std::size_t most_repeats(std::string_view pattern) {
  constexpr std::size_t kMostAllowed = 1000;
  std::size_t repeats = 1;
  for (std::size_t at = pattern.find_first_of("{,"); at != std::string_view::npos;
       at = pattern.find_first_of("{,", at + 1)) {
    std::uint16_t count = 1;
    std::from_chars(pattern.data() + at + 1, pattern.data() + pattern.size(), count);
    repeats = std::min(repeats * std::max<std::size_t>(count, 1), kMostAllowed);
  }
  return repeats;
}

// Generous for the program. RE2 caches states in what is left, and by default would let that grow to the
// most.
std::size_t automaton_bytes(std::string_view pattern) {
  constexpr std::size_t kLeastBytes = 96 << 10;
  constexpr std::size_t kMostBytes = 8 << 20;
  constexpr std::size_t kBytesPerByte = 512;
  constexpr std::size_t kBytesPerClass = 128 << 10;
  const std::size_t once = kBytesPerByte * pattern.size() + kBytesPerClass * count_unicode_classes(pattern);
  return std::min(kLeastBytes + once * most_repeats(pattern), kMostBytes);
}

}  // namespace

std::size_t regex_bytes(std::string_view pattern) {
  constexpr std::size_t kTreeBytesPerByte = 64;
  constexpr std::size_t kTreeBytesPerClass = 32 << 10;
  return automaton_bytes(pattern) + kTreeBytesPerByte * pattern.size() +
         kTreeBytesPerClass * count_unicode_classes(pattern);
}

Result<std::shared_ptr<const RE2>> compile_go_regex(std::string_view pattern, PrometheusVersion version) {
  ASSIGN_OR_RETURN(const std::string translated, to_re2_syntax(pattern, version));
  RE2::Options options;
  options.set_log_errors(false);
  options.set_max_mem(static_cast<std::int64_t>(automaton_bytes(pattern)));
  options.set_dot_nl(version.major >= 3);
  auto regex = std::make_shared<const RE2>(translated, options);
  if (regex->error_code() == RE2::ErrorPatternTooLarge) {
    return make_error(ErrorCode::kTooLarge, "error parsing regexp: expression too large");
  }
  if (!regex->ok()) return invalid(go_problem(regex->error_code()), regex->error_arg());
  return regex;
}

}  // namespace sketchcar
