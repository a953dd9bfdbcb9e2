#include "config/text_file.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "promql/model/utf8.h"

namespace sketchcar {
namespace {

constexpr std::size_t kMaxFileBytes = std::size_t{64} << 20;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr char kEndOfFileMark = '\x1A';

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

Error cannot_read(std::string_view path, std::string_view cause) {
  return make_error(ErrorCode::kInvalidConfig, "cannot read {}: {}", path, cause);
}

// What is not UTF-16 becomes a zero byte, which the caller then reports with its line.
std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit_at = [&](std::size_t at) -> char32_t {
    if (at + 1 >= bytes.size()) return 0;
    const auto first = static_cast<unsigned char>(bytes[at]);
    const auto second = static_cast<unsigned char>(bytes[at + 1]);
    return big_endian ? first << 8U | second : second << 8U | first;
  };
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 2) {
    const std::optional<char32_t> pair = join_surrogates(unit_at(at), unit_at(at + 2));
    const char32_t code_point = pair.value_or(unit_at(at));
    if (pair) at += 2;
    append_utf8(text, is_surrogate(code_point) ? 0 : code_point);
  }
  return text;
}

// YAML and JSON start with a mark or an ASCII character, so two bytes tell the encoding.
std::string to_utf8(std::string_view bytes) {
  if (bytes.size() < 2) return std::string(bytes);
  if (bytes.starts_with("\xFF\xFE") || bytes[1] == '\0') return from_utf16(bytes, false);
  if (bytes.starts_with("\xFE\xFF") || bytes[0] == '\0') return from_utf16(bytes, true);
  return std::string(bytes);
}

// Files that were joined have a byte order mark at the start of each part.
std::string with_plain_lines(std::string_view text) {
  if (text.ends_with(kEndOfFileMark)) text.remove_suffix(1);
  std::string plain;
  plain.reserve(text.size());
  while (!text.empty()) {
    while (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
    const std::size_t size = std::min(text.find_first_of("\r\n"), text.size());
    plain.append(text.substr(0, size)).push_back('\n');
    text.remove_prefix(size);
    const std::size_t line_end = text.starts_with("\r\r\n") ? 3 : text.starts_with("\r\n") ? 2 : 1;
    text.remove_prefix(std::min(line_end, text.size()));
  }
  return plain;
}

bool is_control(char c) { return static_cast<unsigned char>(c) < ' ' && c != '\n' && c != '\t'; }

}  // namespace

Error error_at(std::string_view file_name, int line, std::string_view problem) {
  return make_error(ErrorCode::kInvalidConfig, "{}:{}: {}", file_name, line, problem);
}

Result<std::string> read_file(const std::string& path) {
  const std::unique_ptr<std::FILE, FileCloser> file(std::fopen(path.c_str(), "rbe"));
  if (!file) return cannot_read(path, std::generic_category().message(errno));
  std::string bytes;
  std::array<char, 1 << 14> block{};
  while (const std::size_t size = std::fread(block.data(), 1, block.size(), file.get())) {
    bytes.append(block.data(), size);
    if (bytes.size() > kMaxFileBytes) return cannot_read(path, "it is larger than 64 MiB");
  }
  if (std::ferror(file.get()) != 0) return cannot_read(path, std::generic_category().message(errno));
  return bytes;
}

Result<std::string> decode_text(std::string_view bytes, std::string_view file_name) {
  std::string text = with_plain_lines(to_utf8(bytes));
  const auto valid_end = text.begin() + static_cast<std::ptrdiff_t>(valid_utf8_size(text));
  const auto bad = std::find_if(text.begin(), valid_end, is_control);
  if (bad == text.end()) return text;
  return error_at(
      file_name, 1 + static_cast<int>(std::count(text.begin(), bad, '\n')),
      fmt::format("byte 0x{:02X} is not text; save the file as UTF-8", static_cast<unsigned char>(*bad)));
}

std::optional<char32_t> join_surrogates(char32_t high, char32_t low) {
  if (high >> 10U != 0x36 || low >> 10U != 0x37) return std::nullopt;
  return 0x10000 + ((high & 0x3FFU) << 10U | (low & 0x3FFU));
}

bool looks_like_json(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\n");
  return first != std::string_view::npos && (text[first] == '{' || text[first] == '[');
}

}  // namespace sketchcar
