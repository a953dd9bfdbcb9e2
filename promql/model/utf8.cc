#include "promql/model/utf8.h"

#include <array>

namespace sketchcar {
namespace {

// By encoded size. A smaller code point would be an overlong encoding.
constexpr std::array<char32_t, 5> kSmallestCodePoint = {0, 0, 0x80, 0x800, 0x10000};

}  // namespace

std::size_t utf8_character_size(std::string_view text) {
  if (text.empty()) return 0;
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return 1;
  if (lead < 0xC0 || lead >= 0xF8) return 0;
  const std::size_t size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  if (text.size() < size) return 0;
  char32_t code_point = lead & (0x7FU >> size);
  for (const char byte : text.substr(1, size - 1)) {
    if (!is_utf8_continuation(byte)) return 0;
    code_point = code_point << 6U | (static_cast<unsigned char>(byte) & 0x3FU);
  }
  const bool in_range = code_point >= kSmallestCodePoint[size] && code_point <= kLastCodePoint;
  return in_range && !is_surrogate(code_point) ? size : 0;
}

std::size_t valid_utf8_size(std::string_view text) {
  std::size_t valid = 0;
  while (const std::size_t size = utf8_character_size(text.substr(valid))) valid += size;
  return valid;
}

void append_utf8(std::string& out, char32_t code_point) {
  std::size_t size = 1;
  while (size < 4 && code_point >= kSmallestCodePoint[size + 1]) ++size;
  const unsigned lead_bits = size == 1 ? 0 : 0xFF00U >> size;
  out += static_cast<char>(lead_bits | code_point >> 6 * (size - 1));
  while (--size > 0) out += static_cast<char>(0x80U | (code_point >> 6 * (size - 1) & 0x3FU));
}

}  // namespace sketchcar
