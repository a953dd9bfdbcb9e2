#include "sidecar/write/decompressor.h"

#include <snappy.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>

namespace sketchcar {
namespace {

Error too_large(std::size_t max_bytes) {
  return make_error(ErrorCode::kTooLarge,
                    "the body decompresses to more than limits.max_decoded_bytes, which is {} bytes",
                    max_bytes);
}

}  // namespace

std::size_t likely_inflated_bytes(Compression compression, std::string_view body) {
  constexpr std::size_t kUsualRatio = 8;
  if (compression == Compression::kZstd) {
    const auto size = ZSTD_getFrameContentSize(body.data(), body.size());
    if (size != ZSTD_CONTENTSIZE_UNKNOWN && size != ZSTD_CONTENTSIZE_ERROR) return size;
  } else if (std::size_t size = 0; snappy::GetUncompressedLength(body.data(), body.size(), &size)) {
    return size;
  }
  return kUsualRatio * body.size();
}

void Decompressor::FreeContext::operator()(ZSTD_DCtx_s* context) const { ZSTD_freeDCtx(context); }

Result<char*> Decompressor::room_for(std::size_t bytes, MemoryLease& memory) {
  if (bytes > capacity_) {
    RETURN_IF_ERROR(memory.add(bytes));
    buffer_ = std::make_unique_for_overwrite<char[]>(bytes);
    capacity_ = bytes;
  }
  return buffer_.get();
}

Result<std::string_view> Decompressor::inflate(Compression compression, std::string_view body,
                                               std::size_t max_bytes, MemoryLease& memory) {
  return compression == Compression::kSnappy ? inflate_snappy(body, max_bytes, memory)
                                             : inflate_zstd(body, max_bytes, memory);
}

Result<std::string_view> Decompressor::inflate_snappy(std::string_view body, std::size_t max_bytes,
                                                      MemoryLease& memory) {
  std::size_t size = 0;
  if (snappy::GetUncompressedLength(body.data(), body.size(), &size)) {
    if (size > max_bytes) return too_large(max_bytes);
    ASSIGN_OR_RETURN(char* const out, room_for(size, memory));
    if (snappy::RawUncompress(body.data(), body.size(), out)) return std::string_view(out, size);
  }
  return Error{ErrorCode::kCorrupt, "the body is not in snappy's block format"};
}

Result<std::string_view> Decompressor::inflate_zstd(std::string_view body, std::size_t max_bytes,
                                                    MemoryLease& memory) {
  const auto declared = ZSTD_getFrameContentSize(body.data(), body.size());
  if (declared == ZSTD_CONTENTSIZE_ERROR) return Error{ErrorCode::kCorrupt, "the body is not zstd"};
  if (declared != ZSTD_CONTENTSIZE_UNKNOWN && declared > max_bytes) return too_large(max_bytes);
  if (!zstd_) zstd_.reset(ZSTD_createDCtx());
  if (!zstd_) throw std::bad_alloc();

  // A frame need not declare its size, and more frames may follow it.
  for (std::size_t room = std::max(likely_inflated_bytes(Compression::kZstd, body), capacity_);;
       room = 4 * room + 1) {
    room = std::min(room, max_bytes);
    ASSIGN_OR_RETURN(char* const out, room_for(room, memory));
    const std::size_t size = ZSTD_decompressDCtx(zstd_.get(), out, room, body.data(), body.size());
    if (ZSTD_isError(size) == 0) return std::string_view(out, size);
    if (ZSTD_getErrorCode(size) != ZSTD_error_dstSize_tooSmall) {
      return make_error(ErrorCode::kCorrupt, "the body is not valid zstd: {}", ZSTD_getErrorName(size));
    }
    if (room == max_bytes) return too_large(max_bytes);
  }
}

}  // namespace sketchcar
