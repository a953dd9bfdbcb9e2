#include "sidecar/write/receiver.h"

#include <mutex>
#include <random>

#include "sidecar/write/request_decoder.h"

namespace sketchcar {
namespace {

/// A decoder that one huge request has grown past this is not kept.
constexpr std::size_t kMaxKeptBytes = 16 * kMebibyte;

std::uint64_t random_seed() {
  std::random_device device;
  return std::uint64_t{device()} << 32 | device();
}

HttpResponse refusal(const Error& error) {
  switch (error.code) {
    case ErrorCode::kTooLarge: return text_response(413, error.message);
    case ErrorCode::kUnsupported: return text_response(415, error.message);
    case ErrorCode::kUnavailable: return text_response(503, error.message);  // On a 429 Prometheus drops it.
    default: return text_response(400, error.message);
  }
}

/// What a 2.0 sender is told. It counts the rest as failed, so all that was taken in counts as written,
/// whether or not a plan needed it.
struct WrittenCounts {
  std::uint64_t samples = 0;
  std::uint64_t histograms = 0;
  std::uint64_t exemplars = 0;
};

WrittenCounts count_written(const RequestDecoder& decoder, const WriteOutcome& outcome) {
  WrittenCounts written{.samples = decoder.batch().samples.size(), .exemplars = decoder.v2_exemplar_count()};
  for (const WriteBatch::Entry& entry : decoder.batch().entries) written.histograms += entry.histogram_count;
  for (const DropReason invalid :
       {DropReason::kConflict, DropReason::kTooFarAhead, DropReason::kInvalidLabels}) {
    written.samples -= std::min(written.samples, outcome.dropped[static_cast<std::size_t>(invalid)]);
  }
  return written;
}

void add_headers(const WrittenCounts& written, Headers& headers) {
  headers.add("X-Prometheus-Remote-Write-Samples-Written", std::to_string(written.samples));
  headers.add("X-Prometheus-Remote-Write-Histograms-Written", std::to_string(written.histograms));
  headers.add("X-Prometheus-Remote-Write-Exemplars-Written", std::to_string(written.exemplars));
}

}  // namespace

struct WriteReceiver::Parts {
  class Turn;

  Parts(const LimitSettings& limit_settings, Apply apply_batch, std::uint64_t first_seed)
      : limits(limit_settings), apply(std::move(apply_batch)), seed(first_seed) {}

  Status write(const HttpRequest& request, WriteVersion version, const std::function<Status()>& admit,
               WrittenCounts& written);

  const LimitSettings limits;
  const Apply apply;

  std::mutex mutex;  // Guards the rest.
  std::uint64_t seed;
  std::shared_ptr<const SeriesNaming> naming = std::make_shared<SeriesNaming>(SeriesNaming{KeyHasher(seed)});
  std::size_t writes_in_flight = 0;
  // Shared, and taken from the back, so that many mostly idle connections use a few warm buffers.
  std::vector<std::unique_ptr<RequestDecoder>> idle_decoders;
};

/// One of the places for a concurrent write, with what that needs. It has no decoder if all are taken.
class WriteReceiver::Parts::Turn {
 public:
  explicit Turn(Parts& parts) : parts_(parts) {
    const std::lock_guard lock(parts.mutex);
    if (parts.writes_in_flight >= parts.limits.max_concurrent_writes) return;
    if (parts.idle_decoders.empty()) {
      parts.idle_decoders.reserve(parts.writes_in_flight + 1);  // So that giving it back cannot fail.
      parts.idle_decoders.push_back(std::make_unique<RequestDecoder>());
    }
    decoder_ = std::move(parts.idle_decoders.back());
    parts.idle_decoders.pop_back();
    naming_ = parts.naming;
    ++parts.writes_in_flight;
  }
  ~Turn() {
    if (!decoder_) return;
    const std::lock_guard lock(parts_.mutex);
    --parts_.writes_in_flight;
    if (decoder_->memory_bytes() <= kMaxKeptBytes) parts_.idle_decoders.push_back(std::move(decoder_));
  }

  RequestDecoder* decoder() const { return decoder_.get(); }
  const SeriesNaming& naming() const { return *naming_; }

 private:
  Parts& parts_;
  std::unique_ptr<RequestDecoder> decoder_;
  std::shared_ptr<const SeriesNaming> naming_;
};

Status WriteReceiver::Parts::write(const HttpRequest& request, WriteVersion version,
                                   const std::function<Status()>& admit, WrittenCounts& written) {
  const Turn turn(*this);
  if (turn.decoder() == nullptr) {
    return make_error(ErrorCode::kUnavailable,
                      "{} writes are in progress, which is limits.max_concurrent_writes; send it again",
                      limits.max_concurrent_writes);
  }
  RequestDecoder& decoder = *turn.decoder();
  RETURN_IF_ERROR(decoder.decode(request, version, limits, turn.naming()));
  if (admit && !decoder.batch().entries.empty()) RETURN_IF_ERROR(admit());
  WriteOutcome outcome = decoder.batch().entries.empty() ? WriteOutcome() : apply(decoder.batch());
  if (version == WriteVersion::kV2) written = count_written(decoder, outcome);
  if (!outcome.first_invalid.empty()) return Error{ErrorCode::kBadData, std::move(outcome.first_invalid)};
  return {};
}

WriteReceiver::WriteReceiver(const LimitSettings& limits, Apply apply)
    : WriteReceiver(limits, std::move(apply), random_seed()) {}

WriteReceiver::WriteReceiver(const LimitSettings& limits, Apply apply, std::uint64_t seed)
    : parts_(std::make_unique<Parts>(limits, std::move(apply), seed)) {}

WriteReceiver::~WriteReceiver() = default;

void WriteReceiver::set_external_labels(std::map<std::string, std::string> labels) {
  const std::lock_guard lock(parts_->mutex);
  if (labels == parts_->naming->external_labels) return;
  // With a new seed, a write still in flight cannot tie a key that will be used again to the old labels.
  parts_->naming = std::make_shared<SeriesNaming>(SeriesNaming{KeyHasher(++parts_->seed), std::move(labels)});
}

HttpResponse WriteReceiver::receive(const HttpRequest& request, const std::function<Status()>& admit) {
  const Result<WriteVersion> version = write_version_of(request.headers);
  if (!version.ok()) return refusal(version.error());
  WrittenCounts written;
  const Status status = parts_->write(request, *version, admit, written);
  HttpResponse response = status.ok() ? HttpResponse{.status = 204} : refusal(status.error());
  if (*version == WriteVersion::kV2) add_headers(written, response.headers);
  return response;
}

}  // namespace sketchcar
