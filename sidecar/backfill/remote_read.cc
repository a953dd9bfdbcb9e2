#include "sidecar/backfill/remote_read.h"

#include <snappy.h>

#include "config/settings.h"
#include "sidecar/backfill/frame_splitter.h"
#include "sidecar/backfill/read_request.pb.h"
#include "sidecar/backfill/series_decoder.h"
#include "sidecar/write/decompressor.h"

namespace sketchcar {
namespace {

constexpr std::size_t kMaxBlockBytes = 256 * kMebibyte;
constexpr std::size_t kMaxErrorBytes = 300;

prompb::LabelMatcher::Type wire_type(MatchType type) {
  switch (type) {
    case MatchType::kEqual: return prompb::LabelMatcher::EQ;
    case MatchType::kNotEqual: return prompb::LabelMatcher::NEQ;
    case MatchType::kRegex: return prompb::LabelMatcher::RE;
    case MatchType::kNotRegex: return prompb::LabelMatcher::NRE;
  }
  return prompb::LabelMatcher::EQ;
}

std::string encode_request(const ReadQuery& wanted, ReadMode mode) {
  prompb::ReadRequest request;
  for (const Selector& selector : wanted.selectors) {
    prompb::Query& query = *request.add_queries();
    query.set_start_timestamp_ms(wanted.range.first);
    query.set_end_timestamp_ms(wanted.range.last);
    for (const Matcher& matcher : selector.matchers) {
      prompb::LabelMatcher& out = *query.add_matchers();
      out.set_type(wire_type(matcher.type()));
      out.set_name(matcher.name());
      out.set_value(matcher.value());
    }
  }
  if (mode == ReadMode::kChunks) {
    request.add_accepted_response_types(prompb::ReadRequest::STREAMED_XOR_CHUNKS);
    request.add_accepted_response_types(prompb::ReadRequest::SAMPLES);
  }
  const std::string message = request.SerializeAsString();
  std::string body;
  snappy::Compress(message.data(), message.size(), &body);
  return body;
}

/// Nothing for an error, or for something else altogether, such as a login page.
std::optional<ReadMode> mode_of(const HttpResponse& head) {
  if (head.status != 200) return std::nullopt;
  const std::string_view type = head.headers.get("Content-Type");
  if (type.starts_with("application/x-streamed-protobuf")) return ReadMode::kChunks;
  if (type.starts_with("application/x-protobuf")) return ReadMode::kSamples;
  return std::nullopt;
}

/// Follows one reply, in whichever mode it comes.
class ReplyReader {
 public:
  ReplyReader(SeriesDecoder& decoder, SeriesSink& sink) : decoder_(decoder), sink_(sink) {}

  Status feed(const HttpResponse& head, std::string_view piece) {
    const std::optional<ReadMode> mode = mode_of(head);
    if (mode == ReadMode::kChunks) {
      return frames_.feed(piece, [this](std::string_view message) { return decoder_.decode_frame(message); });
    }
    body_ += piece;
    if (!mode && body_.size() > kMaxErrorBytes) return refusal(head);
    if (body_.size() > kMaxBlockBytes) {
      return make_error(ErrorCode::kTooLarge, "the reply is longer than {} bytes", kMaxBlockBytes);
    }
    return {};
  }

  Result<ReadMode> finish(const HttpResponse& head, std::size_t query_count) {
    const std::optional<ReadMode> mode = mode_of(head);
    if (!mode) return refusal(head);
    RETURN_IF_ERROR(*mode == ReadMode::kChunks ? frames_.finish() : decode_block(query_count));
    return *mode;
  }

 private:
  Status decode_block(std::size_t query_count) {
    if (sink_.take_undecoded(body_)) return {};
    Decompressor decompressor;
    ASSIGN_OR_RETURN(const std::string_view message,
                     decompressor.inflate(Compression::kSnappy, body_, kMaxBlockBytes));
    return decoder_.decode_block(message, query_count);
  }

  Error refusal(const HttpResponse& head) const {
    if (head.status == 200) {
      return make_error(ErrorCode::kUnavailable,
                        "the reply's Content-Type is \"{}\", which is not remote read's",
                        head.headers.get("Content-Type"));
    }
    return make_error(ErrorCode::kUnavailable, "status {}: {}", head.status,
                      std::string_view(body_).substr(0, std::min(body_.find('\n'), kMaxErrorBytes)));
  }

  SeriesDecoder& decoder_;
  SeriesSink& sink_;
  FrameSplitter frames_;
  std::string body_;
};

/// Passes on only what a streamed reply left undecoded.
class RemainderSink final : public SeriesSink {
 public:
  RemainderSink(Undecoded& undecoded, SeriesSink& sink) : undecoded_(undecoded), sink_(sink) {}

  Status take_samples(const Labels& labels, SampleSpan samples) override {
    const auto found = undecoded_.given_until.find(labels.with(kComponentLabel, ""));
    if (found == undecoded_.given_until.end()) return {};
    const SampleSpan rest = samples.within({found->second + 1, kEndOfTime});
    if (rest.empty()) return {};
    if (!is_component(labels)) found->second = rest.times.back();
    return sink_.take_samples(labels, rest);
  }
  Status check_still_wanted() override { return sink_.check_still_wanted(); }

 private:
  Undecoded& undecoded_;
  SeriesSink& sink_;
};

Result<ReadMode> read_once(HttpClient& upstream, const ReadQuery& wanted, ReadMode preferred,
                           SeriesDecoder& decoder, SeriesSink& sink) {
  HttpRequest request{"POST", "/api/v1/read", wanted.headers, encode_request(wanted, preferred),
                      wanted.caller};
  request.headers.set("Content-Type", "application/x-protobuf");
  request.headers.set("Content-Encoding", "snappy");
  request.headers.set("Accept-Encoding", "snappy");
  request.headers.set("X-Prometheus-Remote-Read-Version", "0.1.0");
  ReplyReader reader(decoder, sink);
  const auto take_piece = [&](const HttpResponse& head, std::string_view piece) -> Status {
    RETURN_IF_ERROR(sink.check_still_wanted());
    return reader.feed(head, piece);
  };
  ASSIGN_OR_RETURN(const HttpResponse head, upstream.stream(request, take_piece));
  return reader.finish(head, wanted.selectors.size());
}

/// Samples take some sixteen times the bytes of chunks and are held whole, so many are fetched in parts.
Status read_remainder(HttpClient& upstream, const ReadQuery& wanted, const ExternalLabels& external_labels,
                      Undecoded& undecoded, SeriesSink& sink) {
  constexpr std::size_t kChunkBytesPerPart = 256 * 1024;
  constexpr std::size_t kMaxParts = 16;
  const auto parts = static_cast<Millis>(std::min(1 + undecoded.reply_bytes / kChunkBytesPerPart, kMaxParts));
  const Millis length = ceil_div(wanted.range.length(), parts);
  RemainderSink remainder(undecoded, sink);
  ReadQuery part = wanted;
  for (Millis first = wanted.range.first; first <= wanted.range.last; first += length) {
    part.range = wanted.range.clipped({first, first + length - 1});
    SeriesDecoder decoder(part.range, external_labels, remainder);
    const Result<ReadMode> read = read_once(upstream, part, ReadMode::kSamples, decoder, remainder);
    if (!read.ok()) return read.error();
    if (!decoder.undecoded().given_until.empty())
      return Error{ErrorCode::kCorrupt,
                   "upstream sends chunks of an unknown encoding when asked for samples"};
  }
  return {};
}

}  // namespace

Result<ReadMode> remote_read(HttpClient& upstream, const ReadQuery& wanted, ReadMode preferred,
                             const ExternalLabels& external_labels, SeriesSink& sink) {
  SeriesDecoder decoder(wanted.range, external_labels, sink);
  ASSIGN_OR_RETURN(const ReadMode mode, read_once(upstream, wanted, preferred, decoder, sink));
  if (decoder.undecoded().given_until.empty()) return mode;
  RETURN_IF_ERROR(read_remainder(upstream, wanted, external_labels, decoder.undecoded(), sink));
  return ReadMode::kSamples;
}

}  // namespace sketchcar
