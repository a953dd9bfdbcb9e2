#include "sidecar/backfill/series_decoder.h"

#include <algorithm>

#include "sidecar/backfill/histogram_chunk.h"
#include "sidecar/backfill/xor_chunk.h"
#include "sidecar/write/v1_decoder.h"
#include "sidecar/write/wire_format.h"

namespace sketchcar {
namespace {

/// A frame can hold four samples a byte, so a long series is handed on in parts.
constexpr std::size_t kMaxHeldSamples = std::size_t{1} << 17;

/// Of the results in a ReadResponse, the series in a result or frame, and the labels in a series.
constexpr std::uint32_t kFirstList = bytes_field(1);
constexpr std::uint32_t kSampleOrChunk = bytes_field(2);
constexpr std::uint32_t kHistogram = bytes_field(4);

enum ChunkEncoding : std::int32_t {
  kXor = 1,
  kHistograms = 2,
  kFloatHistograms = 3,
};

/// Chunks overlap where blocks do, or where samples came out of order. The first sample at a time is kept.
void put_in_order(SampleBuffer& buffer) {
  const SampleSpan samples = buffer.span();
  if (std::adjacent_find(samples.times.begin(), samples.times.end(), std::greater_equal<>()) ==
      samples.times.end()) {
    return;
  }
  std::vector<Sample> sorted(samples.size());
  for (std::size_t i = 0; i < sorted.size(); ++i) sorted[i] = samples[i];
  std::stable_sort(sorted.begin(), sorted.end(), [](Sample a, Sample b) { return a.time < b.time; });
  buffer.clear();
  for (std::size_t i = 0; i < sorted.size(); ++i) {
    if (i == 0 || sorted[i].time != sorted[i - 1].time) buffer.push_back(sorted[i]);
  }
}

}  // namespace

Status SeriesDecoder::decode_frame(std::string_view message) {
  undecoded_.reply_bytes += message.size();
  return catching_damage("remote read frame", [&] { return decode_series_list(message, ReadMode::kChunks); });
}

Status SeriesDecoder::decode_block(std::string_view message, std::size_t query_count) {
  return catching_damage("remote read reply", [&]() -> Status {
    std::size_t result_count = 0;
    for (protozero::pbf_reader reader = read_message(message); reader.next();) {
      if (reader.tag_and_type() == kFirstList) {
        RETURN_IF_ERROR(decode_series_list(get_bytes(reader), ReadMode::kSamples));
        ++result_count;
      } else {
        skip_unknown(reader, 1);
      }
    }
    if (result_count != query_count) throw DamagedMessage("it does not have one result for each query");
    return {};
  });
}

Status SeriesDecoder::decode_series_list(std::string_view message, ReadMode mode) {
  for (protozero::pbf_reader reader = read_message(message); reader.next();) {
    if (reader.tag_and_type() == kFirstList) {
      RETURN_IF_ERROR(decode_series(get_bytes(reader), mode));
    } else {
      skip_unknown(reader, 1);
    }
  }
  return {};
}

Status SeriesDecoder::decode_series(std::string_view series, ReadMode mode) {
  labels_.clear();
  samples_.clear();
  histograms_.clear();
  // Whatever Prometheus holds is a real series, so the limits on a sender's labels do not apply.
  RETURN_IF_ERROR(decode_v1_labels(series, labels_));
  ASSIGN_OR_RETURN(const Labels labels, without_external_labels(labels_, external_labels_));
  is_undecoded_ = !undecoded_.given_until.empty() && undecoded_.given_until.contains(labels);

  for (protozero::pbf_reader reader = read_message(series); !is_undecoded_ && reader.next();) {
    const std::uint32_t field = reader.tag_and_type();
    if (field == kSampleOrChunk && mode == ReadMode::kChunks) {
      RETURN_IF_ERROR(decode_chunk(get_bytes(reader), labels));
    } else if (field == kSampleOrChunk) {
      samples_.push_back(read_sample(reader.get_message()));
    } else if (field == kHistogram && mode == ReadMode::kSamples) {
      histogram_.read(get_bytes(reader));
      samples_.push_back(histogram_.may_lack_bounds() ? histograms_.add_unreadable(histogram_)
                                                      : histograms_.add(histogram_));
    } else if (field == kFirstList) {
      reader.skip();
    } else {
      skip_unknown(reader, 2);
    }
    RETURN_IF_ERROR(flush_if_full(labels));
  }
  return flush(labels);
}

Status SeriesDecoder::decode_chunk(std::string_view chunk, const Labels& labels) {
  Millis start = 0;
  std::int32_t encoding = 0;
  std::string_view data;
  for (protozero::pbf_reader reader = read_message(chunk); reader.next();) {
    if (reader.tag_and_type() == varint_field(1)) {
      start = reader.get_int64();
    } else if (reader.tag_and_type() == varint_field(3)) {
      encoding = reader.get_enum();
    } else if (reader.tag_and_type() == bytes_field(4)) {
      data = get_bytes(reader);
    } else {
      reader.skip();
    }
  }
  switch (encoding) {
    case kXor: {
      const std::size_t before = samples_.size();
      RETURN_IF_ERROR(decode_xor_chunk(data, samples_));
      for (double& value : std::span(samples_.values(), samples_.size()).subspan(before))
        value = as_float(value);
      return {};
    }
    case kHistograms:
    case kFloatHistograms:
      return decode_histogram_chunk(data, encoding == kHistograms, [&](const SentHistogram& histogram) {
        samples_.push_back(histograms_.add(histogram));
        return flush_if_full(labels);
      });
    default: return leave_undecoded(labels, start);
  }
}

// Chunks come in order of their starts, so none of those that are left has an earlier sample than this one.
Status SeriesDecoder::leave_undecoded(const Labels& labels, Millis chunk_start) {
  Millis given_until = kStartOfTime;
  if (labels == last_given_) {
    RETURN_IF_ERROR(flush(labels));
    given_until = last_given_time_;
  }
  if (given_until > kStartOfTime && chunk_start <= given_until)
    return Error{ErrorCode::kUnsupported, "a chunk of an unknown encoding overlaps those before it"};
  samples_.clear();
  histograms_.clear();
  undecoded_.given_until.emplace(labels, given_until);
  is_undecoded_ = true;
  return {};
}

Status SeriesDecoder::flush_if_full(const Labels& labels) {
  return samples_.size() + histograms_.values_held() >= kMaxHeldSamples ? flush(labels) : Status();
}

Status SeriesDecoder::flush(const Labels& labels) {
  put_in_order(samples_);
  const SampleSpan samples = samples_.span().within(range_);
  Status status = histograms_.flush(samples, [&](Component component, SampleSpan column) {
    return sink_.take_samples(component.labels_for(labels), column);
  });
  if (status.ok() && !samples.empty()) {
    status = sink_.take_samples(labels, samples);
    last_given_time_ =
        std::max(labels == last_given_ ? last_given_time_ : kStartOfTime, samples.times.back());
    last_given_ = labels;
  }
  samples_.clear();
  return status;
}

}  // namespace sketchcar
