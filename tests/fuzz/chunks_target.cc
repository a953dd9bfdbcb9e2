// The input is a remote read's reply, XOR chunks, or the store's own chunks.

#include <cstring>

#include "sidecar/backfill/frame_splitter.h"
#include "sidecar/backfill/series_decoder.h"
#include "sidecar/backfill/xor_chunk.h"
#include "tests/fuzz/parts.h"
#include "tests/fuzz/support.h"
#include "tests/fuzz/targets.h"
#include "tests/precompute/encoded_chunk.h"
#include "tests/precompute/store_rig.h"
#include "tests/sidecar/support.h"

namespace sketchcar::testing {
namespace {

enum Tag : std::uint8_t {
  kFrame = 1,    // A message, which the target frames and adds to the stream.
  kStreamBytes,  // Added as they are.
  kBlock,        // The reply of a server that cannot stream.
  kXorChunk,
  kOwnChunk,  // The number of samples less one, and then the size of the times, in two bytes each; the
              // columns.
  kSamples,   // To encode: a step in time and a value, eight bytes each.
};

constexpr TimeRange kAsked{0, 2 * wire::kChunkStart};

bool are_same_bits(SampleSpan one, SampleSpan other) {
  return std::ranges::equal(one.times, other.times) &&
         std::ranges::equal(std::as_bytes(one.values), std::as_bytes(other.values));
}

bool is_ascending(SampleSpan samples) {
  return std::ranges::adjacent_find(samples.times, std::greater_equal<>()) == samples.times.end();
}

void check_round_trip(SampleSpan samples) {
  const auto chunk = EncodedChunk::of(samples);
  const std::size_t third = samples.size() / 3;
  for (const TimeRange range :
       {kAllTime, TimeRange{samples.times[third] + 1, samples.times[samples.size() - 1 - third]}}) {
    SampleBuffer decoded;
    require(chunk.decode(range, decoded) && are_same_bits(decoded.span(), samples.within(range)),
            "a chunk keeps every bit");
  }
  std::vector<double> picked;
  require(chunk.pick(picked), "values can be picked");
  for (std::size_t i = 0; i < samples.size(); i += 3)
    require(std::bit_cast<std::uint64_t>(picked[i]) == std::bit_cast<std::uint64_t>(samples.values[i]),
            "a picked value keeps every bit");
}

struct CheckingSink final : SeriesSink {
  Status take_samples(const Labels& labels, SampleSpan samples) override {
    require(!samples.empty() && is_ascending(samples) && samples.within(kAsked).size() == samples.size(),
            "samples come in order, and from the range asked for");
    require(labels.get("site") != "eu", "external labels are stripped");
    check_round_trip(samples.slice(0, std::min(samples.size(), Chunk::kMaxSamples)));
    taken += fmt::format("{} {} {};", labels.to_string(), samples.size(), samples.times.back());
    return {};
  }
  Status check_still_wanted() override { return {}; }

  const ExternalLabels external_labels = {{"site", "eu"}};
  SeriesDecoder decoder{kAsked, external_labels, *this};
  std::string taken;
};

/// Whether the stream is whole, and what was found in it.
std::pair<bool, std::string> read_stream(std::string_view stream, std::size_t piece_bytes) {
  CheckingSink sink;
  FrameSplitter splitter;
  const auto decode = [&](std::string_view message) { return sink.decoder.decode_frame(message); };
  for (std::size_t at = 0; at < stream.size(); at += piece_bytes) {
    if (!splitter.feed(stream.substr(at, piece_bytes), decode).ok()) return {false, sink.taken};
  }
  return {splitter.finish().ok(), sink.taken};
}

bool check_xor_chunk(std::string_view bytes) {
  SampleBuffer samples;
  const bool is_valid = decode_xor_chunk(bytes, samples).ok();
  require(is_valid || samples.size() == 0, "a damaged chunk appends nothing");
  if (!is_valid) return false;
  SampleBuffer padded;
  require(decode_xor_chunk(std::string(bytes) + std::string(9, '\xff'), padded).ok() &&
              are_same_bits(samples.span(), padded.span()),
          "no sample comes from past the end of its chunk");
  return true;
}

bool check_own_chunk(std::string_view bytes) {
  std::array<std::uint16_t, 2> sizes{};
  if (bytes.size() < sizeof sizes) return false;
  std::memcpy(sizes.data(), bytes.data(), sizeof sizes);
  bytes.remove_prefix(sizeof sizes);
  if (sizes[0] >= Chunk::kMaxSamples || sizes[1] > bytes.size()) return false;
  const EncodedChunk chunk{kAsked, sizes[0] + 1U, std::string(bytes.substr(0, sizes[1])),
                           std::string(bytes.substr(sizes[1]))};
  SampleBuffer part;
  const bool is_part_decoded = chunk.decode({kEpoch + kMinute, kEpoch + 5 * kMinute}, part);
  require(part.size() <= (is_part_decoded ? chunk.count : 0), "a part is no more than the whole");
  SampleBuffer samples;
  const bool is_decoded = chunk.decode(kAllTime, samples);
  std::vector<double> picked;
  require(chunk.pick(picked) || !is_decoded, "what decodes whole can be picked from");
  require(samples.size() == (is_decoded ? chunk.count : 0), "a chunk gives all its samples or none");
  const SampleSpan all = samples.span();
  if (is_decoded && is_ascending(all) && all.within(kAsked).size() == all.size()) check_round_trip(all);
  return is_decoded;
}

bool check_samples(std::string_view bytes) {
  SampleBuffer samples;
  Millis time = kStartOfTime - 1;
  for (; bytes.size() >= sizeof(Sample) && samples.size() < Chunk::kMaxSamples;
       bytes.remove_prefix(sizeof(Sample))) {
    Sample step;
    std::memcpy(&step, bytes.data(), sizeof step);
    if (step.time <= 0 || step.time > kEndOfTime - time) break;
    samples.push_back({time += step.time, step.value});
  }
  if (samples.size() > 0) check_round_trip(samples.span());
  return samples.size() > 0;
}

bool run(std::string_view input) {
  const std::optional<std::vector<Part>> parts = split_parts(input);
  if (!parts) return false;
  std::string stream;
  bool is_accepted = true;
  for (const Part& part : *parts) {
    switch (part.tag) {
      case kFrame: stream += wire::frame(part.bytes); break;
      case kStreamBytes: stream += part.bytes; break;
      case kBlock: is_accepted &= CheckingSink().decoder.decode_block(part.bytes, 1).ok(); break;
      case kXorChunk: is_accepted &= check_xor_chunk(part.bytes); break;
      case kOwnChunk: is_accepted &= check_own_chunk(part.bytes); break;
      default: is_accepted &= check_samples(part.bytes);
    }
  }
  const auto whole = read_stream(stream, stream.size());
  require(read_stream(stream, 1 + input.size() % 16) == whole,
          "it makes no difference where a stream is cut");
  return is_accepted && whole.first;
}

std::vector<std::string> seeds() {
  using wire::field;
  const auto series = [](const std::string& rest) {
    return wire::series({{kNameLabel, "m"}, {"site", "eu"}}, rest);
  };
  const std::string chunk = wire::chunk(1, wire::xor_chunk());
  std::vector<std::string> inputs = {
      field(kFrame, series(chunk)) + field(kFrame, series(chunk + chunk)),
      field(kFrame, series(wire::chunk(2, wire::histogram_chunk()))),
      field(kFrame, series(wire::chunk(3, wire::float_histogram_chunk()))),
      field(kBlock, field(1, series(wire::histogram(1000, {1, 0, 2}) + wire::sample(2000, 1)))),
      field(kStreamBytes, wire::frame(series(chunk)) + "the query was canceled\n"),
      field(kBlock, field(1, series(wire::sample(1000, 1) + wire::sample(2000, stale_marker())))),
      field(kXorChunk, wire::xor_chunk())};
  for (const auto& [labels, samples] : rough_dataset(1, 10 * kMinute)) {
    if (labels.get("service") != "s1" || samples.empty()) continue;
    SampleBuffer buffer;
    std::string steps;
    Millis previous = kStartOfTime - 1;
    for (const Sample& sample : samples) {
      buffer.push_back(sample);
      const Sample step{sample.time - std::exchange(previous, sample.time), sample.value};
      steps.append(reinterpret_cast<const char*>(&step), sizeof step);
    }
    const auto own = EncodedChunk::of(buffer.span());
    const std::array sizes{static_cast<std::uint16_t>(own.count - 1),
                           static_cast<std::uint16_t>(own.times.size())};
    inputs.push_back(field(kOwnChunk, std::string(reinterpret_cast<const char*>(sizes.data()), sizeof sizes) +
                                          own.times + own.values));
    inputs.push_back(field(kSamples, steps));
  }
  return inputs;
}

}  // namespace

const FuzzTarget kChunksTarget{"chunks", true, run, seeds};

}  // namespace sketchcar::testing
