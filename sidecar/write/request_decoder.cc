#include "sidecar/write/request_decoder.h"

#include "sidecar/write/v1_decoder.h"

namespace sketchcar {

RequestDecoder::RequestDecoder() {
  batch_.labels_of = [this](const WriteBatch::Entry& entry) { return labels_of(entry); };
}

Status RequestDecoder::decode(std::string_view body, Compression compression, WriteVersion version,
                              const LimitSettings& limits, const SeriesNaming& naming, MemoryLease& memory) {
  if (body.size() > limits.max_body_bytes) {
    return make_error(ErrorCode::kTooLarge, "the body has {} bytes, and the limit is {}", body.size(),
                      limits.max_body_bytes.get());
  }
  ASSIGN_OR_RETURN(const std::string_view message,
                   decompressor_.inflate(compression, body, limits.max_decoded_bytes, memory));
  version_ = version;
  limits_ = &limits;
  naming_ = &naming;
  relabel_ = nullptr;
  budget_ = memory.budget();
  batch_.clear();
  return version == WriteVersion::kV1 ? decode_v1_request(message, naming.hasher, batch_, memory)
                                      : v2_.decode_request(message, naming.hasher, batch_, memory);
}

Status RequestDecoder::read_labels(const WriteBatch::Entry& entry, std::vector<Label>& labels,
                                   MemoryLease& memory) const {
  return version_ == WriteVersion::kV1 ? decode_v1_labels(entry.encoded, labels, memory)
                                       : v2_.decode_labels(entry.encoded, labels, memory);
}

std::span<const Label> RequestDecoder::sent_labels(const WriteBatch::Entry& entry) {
  sent_labels_.clear();
  MemoryLease memory(budget_);
  if (!read_labels(entry, sent_labels_, memory).ok()) sent_labels_.clear();
  return sent_labels_;
}

Result<Labels> RequestDecoder::labels_of(const WriteBatch::Entry& entry) const {
  std::vector<Label> labels;
  MemoryLease memory(budget_);
  // A series that is within the limit never fails for want of memory.
  labels.reserve(std::min(entry.encoded.size(), limits_->max_labels_per_series.get()));
  RETURN_IF_ERROR(read_labels(entry, labels, memory));
  RETURN_IF_ERROR(check_label_text(labels, *limits_));
  if (relabel_) relabel_(labels);
  return without_external_labels(labels, naming_->external_labels);
}

std::size_t RequestDecoder::memory_bytes() const {
  return decompressor_.memory_bytes() + v2_.memory_bytes() + sent_labels_.capacity() * sizeof(Label) +
         batch_.entries.capacity() * sizeof(WriteBatch::Entry) + batch_.samples.capacity() * sizeof(Sample) +
         batch_.histograms.capacity() * sizeof(WriteBatch::HistogramSample) +
         batch_.components.capacity() * sizeof(ComponentValue);
}

}  // namespace sketchcar
