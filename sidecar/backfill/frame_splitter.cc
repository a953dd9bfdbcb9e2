#include "sidecar/backfill/frame_splitter.h"

#include <isa-l/crc.h>

#include <algorithm>

#include "config/settings.h"
#include "precompute/encoding/byte_stream.h"

namespace sketchcar {
namespace {

/// Prometheus aims at 1 MiB, and its own client refuses frames over 50 MB.
constexpr std::size_t kMaxMessageBytes = 64 * kMebibyte;
constexpr std::size_t kChecksumBytes = 4;

std::uint32_t crc32c(std::string_view bytes) {
  auto* const start = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));  // It is only read.
  return ~crc32_iscsi(start, static_cast<int>(bytes.size()), ~0U);
}

/// Prometheus reports a failure that comes after its status 200 by writing text where a frame belongs.
Error broken_stream(std::string_view rest, std::string_view otherwise) {
  constexpr std::size_t kShortestText = 8;
  const std::string_view line = rest.substr(0, std::min<std::size_t>(rest.find('\n'), 300));
  if (line.size() >= kShortestText &&
      std::all_of(line.begin(), line.end(), [](char c) { return c >= ' ' && c <= '~'; })) {
    return make_error(ErrorCode::kCorrupt, "the stream broke off with \"{}\"", line);
  }
  return {ErrorCode::kCorrupt, std::string(otherwise)};
}

/// Visits the whole frames that `bytes` starts with, and returns how many bytes they take.
Result<std::size_t> visit_frames(std::string_view bytes, const FrameSplitter::Visitor& visit) {
  for (std::string_view rest = bytes;;) {
    ByteReader in(rest);
    const std::uint64_t size = in.varint();
    if (in.ok() ? size > kMaxMessageBytes : rest.size() >= kMaxVarintBytes) {
      return broken_stream(rest, "a frame is too long");
    }
    std::uint32_t checksum = 0;
    for (std::size_t i = 0; i < kChecksumBytes; ++i) checksum = checksum << 8 | in.byte();
    const auto* const start = reinterpret_cast<const char*>(in.take(size));
    if (!in.ok()) return bytes.size() - rest.size();

    const std::string_view message(start, size);
    if (crc32c(message) != checksum) return broken_stream(rest, "a frame fails its checksum");
    RETURN_IF_ERROR(visit(message));
    rest.remove_prefix(rest.size() - in.remaining());
  }
}

}  // namespace

Status FrameSplitter::feed(std::string_view piece, const Visitor& visit) {
  pending_ += piece;
  ASSIGN_OR_RETURN(const std::size_t used, visit_frames(pending_, visit));
  pending_.erase(0, used);
  return {};
}

Status FrameSplitter::finish() const {
  if (pending_.empty()) return {};
  return broken_stream(pending_, "the stream ends in the middle of a frame");
}

}  // namespace sketchcar
