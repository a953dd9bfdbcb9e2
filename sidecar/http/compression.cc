#include "sidecar/http/compression.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <memory>
#include <new>

#include "promql/model/ascii.h"
#include "promql/model/splitting.h"
#include "sidecar/http/url.h"

namespace sketchcar {
namespace {

bool accepts_gzip(std::string_view codings) {
  while (!codings.empty()) {
    std::string_view weight = take_until(codings, ',');
    if (!equals_ignoring_case(trim_blanks(take_until(weight, ';')), "gzip")) continue;
    return trim_blanks(weight).empty() || weight.find_first_of("123456789") != std::string_view::npos;
  }
  return false;
}

class Deflater {
 public:
  Deflater() {
    constexpr int kGzipWindowBits = MAX_WBITS + 16;
    constexpr int kMemoryLevel = 8;
    if (deflateInit2(&stream_, Z_BEST_SPEED, Z_DEFLATED, kGzipWindowBits, kMemoryLevel, Z_DEFAULT_STRATEGY) !=
        Z_OK)
      throw std::bad_alloc();
  }
  Deflater(const Deflater&) = delete;
  Deflater& operator=(const Deflater&) = delete;
  ~Deflater() { deflateEnd(&stream_); }

  bool is_finished() const { return is_finished_; }

  /// Never empty.
  std::string pack(std::string_view text, bool is_last) {
    stream_.next_in = reinterpret_cast<const Bytef*>(text.data());
    stream_.avail_in = static_cast<uInt>(text.size());
    std::string packed;
    std::array<char, 1 << 14> piece{};
    do {
      stream_.next_out = reinterpret_cast<Bytef*>(piece.data());
      stream_.avail_out = piece.size();
      deflate(&stream_, is_last ? Z_FINISH : Z_SYNC_FLUSH);
      packed.append(piece.data(), piece.size() - stream_.avail_out);
    } while (stream_.avail_out == 0);
    is_finished_ = is_last;
    return packed;
  }

 private:
  z_stream stream_{};
  bool is_finished_ = false;
};

}  // namespace

bool is_worth_compressing(const HttpResponse& response, std::string_view accept_encoding,
                          std::string_view peer_address) {
  constexpr std::size_t kLeastBytes = 1024;  // Less goes in one packet anyway.
  if (response.body.size() < kLeastBytes || is_loopback(peer_address) || !accepts_gzip(accept_encoding))
    return false;
  const std::string_view type = response.headers.get("Content-Type");
  return response.headers.get("Content-Encoding").empty() &&
         (type.starts_with("application/json") || type.starts_with("text/"));
}

void compress(HttpResponse& response) {
  response.headers.add("Content-Encoding", "gzip");
  response.headers.add("Vary", "Accept-Encoding");
  const auto deflater = std::make_shared<Deflater>();
  response.body = deflater->pack(response.body, !response.rest);
  if (!response.rest) return;
  response.rest = [deflater, plain = std::move(response.rest)](std::string& piece) -> Status {
    piece.clear();
    if (deflater->is_finished()) return {};
    RETURN_IF_ERROR(plain(piece));
    piece = deflater->pack(piece, piece.empty());
    return {};
  };
}

}  // namespace sketchcar
