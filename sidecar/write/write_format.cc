#include "sidecar/write/write_format.h"

#include "promql/model/ascii.h"
#include "promql/model/splitting.h"

namespace sketchcar {
namespace {

constexpr std::string_view kProtobufType = "application/x-protobuf";
constexpr std::string_view kV1Message = "prometheus.WriteRequest";
constexpr std::string_view kV2Message = "io.prometheus.write.v2.Request";

std::string_view message_named_by(std::string_view parameters) {
  while (!parameters.empty()) {
    std::string_view parameter = take_until(parameters, ';');
    if (!equals_ignoring_case(trim_blanks(take_until(parameter, '=')), "proto")) continue;
    const std::string_view value = trim_blanks(parameter);
    const bool is_quoted = value.size() >= 2 && value.starts_with('"') && value.ends_with('"');
    return is_quoted ? value.substr(1, value.size() - 2) : value;
  }
  return kV1Message;
}

}  // namespace

Result<WriteVersion> write_version_of(const Headers& headers) {
  const std::string_view content_type = headers.get("Content-Type");
  std::string_view rest = content_type;
  if (content_type.empty() || equals_ignoring_case(trim_blanks(take_until(rest, ';')), kProtobufType)) {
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
  if (encoding.empty() || equals_ignoring_case(encoding, "snappy")) return Compression::kSnappy;
  if (equals_ignoring_case(encoding, "zstd")) return Compression::kZstd;
  return make_error(ErrorCode::kUnsupported, "unsupported Content-Encoding \"{}\"; send snappy or zstd",
                    encoding);
}

}  // namespace sketchcar
