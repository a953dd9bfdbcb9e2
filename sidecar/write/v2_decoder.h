#pragma once

#include <string_view>
#include <vector>

#include "precompute/write_batch.h"
#include "sidecar/http/request_memory.h"
#include "sidecar/write/key_hasher.h"

namespace sketchcar {

/// Decodes remote write 2.0, whose series refer to a table of symbols. Meant to be reused.
class V2Decoder {
 public:
  /// Appends the series of `request` to `batch`, whose views then point into it. Fails with kCorrupt,
  /// leaving part of the request in `batch`.
  Status decode_request(std::string_view request, const KeyHasher& hasher, WriteBatch& batch,
                        MemoryLease& memory);

  // These are about the last request, which must have been decoded without error and still be in memory.
  /// Appends the labels of an entry's `encoded`.
  Status decode_labels(std::string_view series, std::vector<Label>& labels, MemoryLease& memory) const;
  std::uint64_t exemplar_count() const { return exemplar_count_; }

  std::size_t memory_bytes() const;

 private:
  struct Symbol {
    std::string_view text;
    std::uint64_t hash;
  };

  void decode_symbols(std::string_view request, const KeyHasher& hasher, MemoryLease& memory);
  void decode_series(std::string_view series, const KeyHasher& hasher, WriteBatch& batch,
                     MemoryLease& memory);

  std::vector<Symbol> symbols_;
  std::vector<std::uint64_t> label_hashes_;  // Of one series: name, value, name, value.
  std::uint64_t exemplar_count_ = 0;
};

}  // namespace sketchcar
