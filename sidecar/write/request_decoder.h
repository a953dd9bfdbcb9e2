#pragma once

#include "config/settings.h"
#include "sidecar/write/screening.h"
#include "sidecar/write/series_labels.h"
#include "sidecar/write/v2_decoder.h"
#include "sidecar/write/write_format.h"

namespace sketchcar {

/// How a sender's labels become a series.
struct SeriesNaming {
  KeyHasher hasher;
  ExternalLabels external_labels;
};

/// Turns write requests into batches. It keeps its buffers, so once they have grown it allocates nothing.
/// One owner at a time.
class RequestDecoder {
 public:
  RequestDecoder();
  RequestDecoder(const RequestDecoder&) = delete;
  RequestDecoder& operator=(const RequestDecoder&) = delete;

  /// Fails with kTooLarge or kCorrupt, or with kUnavailable if `memory` has no room for larger buffers.
  /// Its budget, `limits` and `naming` must last as long as batch() is used.
  Status decode(std::string_view body, Compression compression, WriteVersion version,
                const LimitSettings& limits, const SeriesNaming& naming, MemoryLease& memory);

  // These require that the last decode() succeeded.
  const WriteBatch& batch() const { return batch_; }
  std::uint64_t v2_exemplar_count() const { return v2_.exemplar_count(); }
  /// As SentRequest::labels_of.
  std::span<const Label> sent_labels(const WriteBatch::Entry& entry);
  /// Holds for batch() until the next decode().
  void relabel(Relabel change) { relabel_ = std::move(change); }

  std::size_t memory_bytes() const;

 private:
  Status read_labels(const WriteBatch::Entry& entry, std::vector<Label>& labels, MemoryLease& memory) const;
  Result<Labels> labels_of(const WriteBatch::Entry& entry) const;

  Decompressor decompressor_;
  V2Decoder v2_;
  WriteBatch batch_;
  std::vector<Label> sent_labels_;
  Relabel relabel_;
  WriteVersion version_ = WriteVersion::kV1;
  const LimitSettings* limits_ = nullptr;
  const SeriesNaming* naming_ = nullptr;
  QueryBudget* budget_ = nullptr;
};

}  // namespace sketchcar
