#include "config/text_file.h"

#include <rapidjson/encodedstream.h>
#include <rapidjson/memorystream.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

namespace sketchcar {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr char kEndOfFileMark = '\x1A';

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

Error cannot_read(std::string_view path, std::string_view cause) {
  return make_error(ErrorCode::kInvalidConfig, "cannot read {}: {}", path, cause);
}

// RapidJSON's own buffer does arithmetic on a null pointer.
struct TextSink {
  using Ch = char;
  void Put(char byte) { bytes += byte; }  // NOLINT(readability-identifier-naming): the library calls it.
  std::string bytes;
};

// What cannot be decoded ends the text with a zero byte, which the caller then reports with its line.
std::string to_utf8(std::string_view bytes) {
  const std::string padded = std::string(bytes) + std::string(8, '\0');  // The decoder reads ahead.
  rapidjson::MemoryStream raw(padded.data(), padded.size());
  // With no byte order mark, the library needs two ASCII characters to tell UTF-16. YAML promises only one.
  const auto if_unsure = padded[0] == 0   ? rapidjson::kUTF16BE
                         : padded[1] == 0 ? rapidjson::kUTF16LE
                                          : rapidjson::kUTF8;
  rapidjson::AutoUTFInputStream<unsigned, rapidjson::MemoryStream> input(raw, if_unsure);
  TextSink text;
  using Transcoder = rapidjson::Transcoder<rapidjson::AutoUTF<unsigned>, rapidjson::UTF8<>>;
  bool is_valid = true;
  while (is_valid && input.Peek() != 0) is_valid = Transcoder::Transcode(input, text);
  if (!is_valid || input.Tell() <= bytes.size()) text.Put('\0');
  return std::move(text.bytes);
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
  const auto bad = std::find_if(text.begin(), text.end(), is_control);
  if (bad == text.end()) return text;
  return error_at(file_name, 1 + static_cast<int>(std::count(text.begin(), bad, '\n')),
                  "this line holds a byte that is not text; save the file as UTF-8");
}

}  // namespace sketchcar
