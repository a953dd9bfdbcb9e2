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
  line = line.substr(0, line.find('#'));
  return std::count(line.begin(), line.end(), '"') % 2 != 0 ||
         std::count(line.begin(), line.end(), '\'') % 2 != 0;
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
  if (leaves_quote_open(line)) return "a quote opens here and is not closed";
  return {};
}

}  // namespace

SyntaxAdvice explain_syntax_error(std::string_view text, int line, std::string_view complaint) {
  const std::vector<std::string_view> lines = split_lines(text);
  line = std::clamp(line, 1, std::max(1, static_cast<int>(lines.size())));
  // The parser may notice a slip many lines later. Tabs and comments are legal within JSON's braces.
  const bool is_json = text.starts_with('{');
  for (int at = 1; at <= line && at <= static_cast<int>(lines.size()); ++at) {
    if (is_json && lines[at - 1].starts_with('\t')) continue;
    if (const std::string_view slip = slip_in(lines[at - 1]); !slip.empty()) return {at, std::string(slip)};
  }
  if (complaint.starts_with("unknown escape")) {
    return {line, fmt::format("{}; put text with backslashes in single quotes", complaint)};
  }
  return {line, fmt::format("not valid YAML: {}; check the indentation, and put a value that holds \": \" or "
                            "starts with a symbol in single quotes",
                            complaint)};
}

}  // namespace sketchcar
