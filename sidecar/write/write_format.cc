#include "sidecar/write/write_format.h"

#include <algorithm>
#include <cctype>

namespace sketchcar {
namespace {

constexpr std::string_view kProtobufType = "application/x-protobuf";
constexpr std::string_view kV1Message = "prometheus.WriteRequest";
constexpr std::string_view kV2Message = "io.prometheus.write.v2.Request";

bool is_word(std::string_view text, std::string_view lower_case) {
  return std::equal(text.begin(), text.end(), lower_case.begin(), lower_case.end(),
                    [](char a, char b) { return std::tolower(static_cast<unsigned char>(a)) == b; });
}

/// Cuts off what comes before `separator`, and returns it without the spaces and quotes around it.
std::string_view take_until(std::string_view& text, char separator) {
  constexpr std::string_view kPadding = " \t\"";
  std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  taken.remove_prefix(std::min(taken.find_first_not_of(kPadding), taken.size()));
  return taken.substr(0, taken.find_last_not_of(kPadding) + 1);
}

std::string_view message_named_by(std::string_view parameters) {
  while (!parameters.empty()) {
    std::string_view parameter = take_until(parameters, ';');
    if (is_word(take_until(parameter, '='), "proto")) return take_until(parameter, ';');
  }
  return kV1Message;
}

}  // namespace

Result<WriteVersion> write_version_of(const Headers& headers) {
  const std::string_view content_type = headers.get("Content-Type");
  std::string_view rest = content_type;
  if (content_type.empty() || is_word(take_until(rest, ';'), kProtobufType)) {
    const std::string_view message = message_named_by(rest);
    if (message == kV1Message) return WriteVersion::kV1;
    if (message == kV2Message) return WriteVersion::kV2;
  }
  return make_error(ErrorCode::kUnsupported,
                    "unsupported Content-Type \"{}\"; send {}, with proto={} for remote write 2.0",
                    content_type, kProtobufType, kV2Message);
}

Result<Compression> compression_of(const Headers& headers) {
  const std::string_view encoding = headers.get("Content-Encoding");
  if (encoding.empty() || is_word(encoding, "snappy")) return Compression::kSnappy;
  if (is_word(encoding, "zstd")) return Compression::kZstd;
  return make_error(ErrorCode::kUnsupported, "unsupported Content-Encoding \"{}\"; send snappy or zstd",
                    encoding);
}

}  // namespace sketchcar
