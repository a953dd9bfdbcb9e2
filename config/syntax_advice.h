#pragma once

#include <string>
#include <string_view>

namespace sketchcar {

struct SyntaxAdvice {
  int line;
  std::string problem;
};

/// Turns the YAML parser's `complaint` about `line` of `text` into the likely cause, its line and its fix.
SyntaxAdvice explain_syntax_error(std::string_view text, int line, std::string_view complaint);

}  // namespace sketchcar
