#include "config/syntax_advice.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

namespace sketchcar {
namespace {

constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

std::vector<std::string_view> split_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(text.size(), lines.back().size() + 1));
  }
  return lines;
}

bool leaves_quote_open(std::string_view line) {
  const std::size_t at = line.find_first_of("\"'#");
  if (at == std::string_view::npos || at == 0 || line[at] == '#' || line[at - 1] != ' ') return false;
  return line.find(line[at], at + 1) == std::string_view::npos;
}

// Empty where the line shows none of the usual slips.
std::string_view slip_in(std::string_view line) {
  const std::string_view content = line.substr(std::min(line.size(), line.find_first_not_of(' ')));
  if (content.starts_with('#') || content.find_first_not_of('\t') == std::string_view::npos) return {};
  if (content.starts_with('\t')) return "this line is indented with a tab; YAML takes only spaces";
  if (line.find(kNoBreakSpace) != std::string_view::npos) {
    return "this line has a no-break space (U+00A0); replace it with a plain one";
  }
  if (content.starts_with("//") || content.starts_with("/*")) return "a comment must start with #";
  if (content.starts_with("```")) return "this is a Markdown fence; remove it and the one that closes it";
  if (leaves_quote_open(line)) return "a quote opens here and is not closed";
  return {};
}

}  // namespace

SyntaxAdvice explain_syntax_error(std::string_view text, int line, std::string_view complaint) {
  const std::vector<std::string_view> lines = split_lines(text);
  line = std::clamp(line, 1, std::max(1, static_cast<int>(lines.size())));
  // The parser may notice a slip many lines later, so this is a guess.
  for (int at = std::min(line, static_cast<int>(lines.size())); at > 0; --at) {
    const std::string_view slip = slip_in(lines[at - 1]);
    if (slip.empty()) continue;
    if (at == line) return {at, std::string(slip)};
    return {at, fmt::format("{} (reading stopped on line {}: {})", slip, line, complaint)};
  }
  if (complaint.starts_with("unknown escape")) {
    return {line, fmt::format("{}; put text with backslashes in single quotes", complaint)};
  }
  return {line, fmt::format("not valid YAML: {}; check the indentation, and put a value that holds \": \" or "
                            "starts with a symbol in single quotes",
                            complaint)};
}

}  // namespace sketchcar
