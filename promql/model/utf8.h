#pragma once

#include <string>
#include <string_view>

namespace sketchcar {

constexpr std::string_view kReplacementCharacter = "\xEF\xBF\xBD";

constexpr bool is_utf8_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80; }
constexpr bool is_surrogate(char32_t code_point) { return code_point >= 0xD800 && code_point < 0xE000; }
constexpr char32_t kLastCodePoint = 0x10FFFF;

/// The bytes in the first character of `text`, or 0 where it is empty or starts with invalid UTF-8.
std::size_t utf8_character_size(std::string_view text);
/// How many bytes from the start of `text` are valid UTF-8.
std::size_t valid_utf8_size(std::string_view text);
inline bool is_valid_utf8(std::string_view text) { return valid_utf8_size(text) == text.size(); }

/// Requires a code point that is no surrogate.
void append_utf8(std::string& out, char32_t code_point);

}  // namespace sketchcar
