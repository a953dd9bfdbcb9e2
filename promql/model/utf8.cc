#include "promql/model/utf8.h"

#include <utf8cpp/utf8.h>

#include <algorithm>
#include <iterator>

namespace sketchcar {

std::size_t utf8_character_size(std::string_view text) {
  constexpr std::size_t kLongestCharacter = 4;
  if (valid_utf8_size(text.substr(0, kLongestCharacter)) == 0) return 0;
  const char* end = text.data();
  utf8::unchecked::next(end);
  return static_cast<std::size_t>(end - text.data());
}

std::size_t valid_utf8_size(std::string_view text) {
  // Nearly all labels are ASCII, which is quicker to pass over than to decode.
  const auto rest = std::ranges::find_if(text, [](unsigned char byte) { return byte > 0x7F; });
  return static_cast<std::size_t>(utf8::find_invalid(rest, text.end()) - text.begin());
}

void append_utf8(std::string& out, char32_t code_point) {
  utf8::unchecked::append(code_point, std::back_inserter(out));
}

}  // namespace sketchcar
