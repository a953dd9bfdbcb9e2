#include "sidecar/write/receiver.h"

#include <mutex>
#include <random>

#include "sidecar/write/decoder_pool.h"

namespace sketchcar {
namespace {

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
  const WriteBatch& batch = decoder.batch();
  const auto histograms = static_cast<std::uint64_t>(
      std::ranges::count(batch.histograms, false, &WriteBatch::HistogramSample::is_malformed));
  WrittenCounts written{batch.samples.size() - histograms, histograms, decoder.v2_exemplar_count()};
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
  Parts(const LimitSettings& limit_settings, Apply apply_batch, const ReceiverOptions& options)
      : limits(limit_settings),
        apply(std::move(apply_batch)),
        screen(options.screen),
        decoders(limits.max_concurrent_writes,
                 [limit = options.memory_limit_bytes] { return decoding_room_bytes(limit); }),
        seed(options.seed ? *options.seed : random_seed()) {}

  Status write(const HttpRequest& request, WriteVersion version, const std::function<Status()>& admit,
               WrittenCounts& written);
  Result<WriteOutcome> take(RequestDecoder& decoder, const std::function<Status()>& admit) const;

  std::shared_ptr<const SeriesNaming> current_naming() {
    const std::lock_guard lock(mutex);
    return naming;
  }

  const LimitSettings limits;
  const Apply apply;
  const Screen screen;
  DecoderPool decoders;

  std::mutex mutex;  // Guards the rest.
  std::uint64_t seed;
  std::shared_ptr<const SeriesNaming> naming = std::make_shared<SeriesNaming>(SeriesNaming{KeyHasher(seed)});
};

Status WriteReceiver::Parts::write(const HttpRequest& request, WriteVersion version,
                                   const std::function<Status()>& admit, WrittenCounts& written) {
  ASSIGN_OR_RETURN(const Compression compression, compression_of(request.headers));
  MemoryLease memory(request.caller.memory.get());
  DecoderPool::Loan loan(
      decoders, std::min(likely_inflated_bytes(compression, request.body), limits.max_decoded_bytes.get()));
  if (loan.decoder() == nullptr) {
    return make_error(ErrorCode::kUnavailable,
                      "{} writes are in progress, which is limits.max_concurrent_writes; send it again",
                      limits.max_concurrent_writes.get());
  }
  RequestDecoder& decoder = *loan.decoder();
  const std::shared_ptr<const SeriesNaming> held_naming = current_naming();
  RETURN_IF_ERROR(decoder.decode(request.body, compression, version, limits, *held_naming, memory));
  loan.recount();
  ASSIGN_OR_RETURN(WriteOutcome outcome, take(decoder, admit));
  if (version == WriteVersion::kV2) written = count_written(decoder, outcome);
  if (!outcome.first_invalid.empty()) return Error{ErrorCode::kBadData, std::move(outcome.first_invalid)};
  return {};
}

Result<WriteOutcome> WriteReceiver::Parts::take(RequestDecoder& decoder,
                                                const std::function<Status()>& admit) const {
  if (decoder.batch().entries.empty()) return WriteOutcome();
  if (screen) {
    const auto sent_labels = [&decoder](const WriteBatch::Entry& entry) {
      return decoder.sent_labels(entry);
    };
    ASSIGN_OR_RETURN(Screening screening, screen({decoder.batch(), sent_labels}));
    if (screening.is_ignored) return WriteOutcome();
    decoder.relabel(std::move(screening.relabel));
  }
  if (admit) RETURN_IF_ERROR(admit());
  return apply(decoder.batch());
}

WriteReceiver::WriteReceiver(const LimitSettings& limits, Apply apply, const ReceiverOptions& options)
    : parts_(std::make_unique<Parts>(limits, std::move(apply), options)) {}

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
