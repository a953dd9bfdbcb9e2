#include "config/workload/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <memory>
#include <new>

namespace sketchcar {

Result<std::string> gunzip(std::string_view packed, std::size_t most_bytes) {
  constexpr int kGzipWindowBits = MAX_WBITS + 16;
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(packed.data()),
                  .avail_in = static_cast<uInt>(packed.size())};
  if (inflateInit2(&stream, kGzipWindowBits) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> ender(&stream, inflateEnd);
  std::string plain;
  std::array<char, 1 << 14> piece{};
  while (true) {
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = piece.size();
    const int outcome = inflate(&stream, Z_NO_FLUSH);
    if (outcome != Z_OK && outcome != Z_STREAM_END)
      return Error{ErrorCode::kCorrupt, stream.msg != nullptr ? stream.msg : "it is cut short"};
    plain.append(piece.data(), piece.size() - stream.avail_out);
    if (plain.size() > most_bytes) return Error{ErrorCode::kTooLarge, "it unpacks to too much"};
    if (outcome == Z_STREAM_END && stream.avail_in == 0) return plain;
    if (outcome == Z_STREAM_END) inflateReset(&stream);  // Files that were joined.
  }
}

}  // namespace sketchcar
