#pragma once

#include <memory>
#include <string_view>

#include "promql/model/result.h"
#include "sidecar/http/request_memory.h"

struct ZSTD_DCtx_s;

namespace sketchcar {

enum class Compression { kSnappy, kZstd };

/// The size that `body` declares, or a guess where it declares none.
std::size_t likely_inflated_bytes(Compression compression, std::string_view body);

/// Inflates bodies into a buffer that it reuses. One owner at a time.
class Decompressor {
 public:
  /// The view lasts until the next call. Fails with kCorrupt, or with kTooLarge before it takes more than
  /// `max_bytes` of memory. A new buffer counts against `memory`, and so may fail with kUnavailable.
  Result<std::string_view> inflate(Compression compression, std::string_view body, std::size_t max_bytes,
                                   MemoryLease& memory = MemoryLease::unlimited());

  std::size_t memory_bytes() const { return capacity_; }

 private:
  struct FreeContext {
    void operator()(ZSTD_DCtx_s* context) const;
  };

  Result<std::string_view> inflate_snappy(std::string_view body, std::size_t max_bytes, MemoryLease& memory);
  Result<std::string_view> inflate_zstd(std::string_view body, std::size_t max_bytes, MemoryLease& memory);
  Result<char*> room_for(std::size_t bytes, MemoryLease& memory);

  std::unique_ptr<char[]> buffer_;
  std::size_t capacity_ = 0;
  std::unique_ptr<ZSTD_DCtx_s, FreeContext> zstd_;
};

}  // namespace sketchcar
