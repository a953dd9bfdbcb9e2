#pragma once

#include <absl/container/flat_hash_map.h>

#include <string_view>
#include <vector>

#include "sidecar/backfill/read_histograms.h"
#include "sidecar/backfill/remote_read.h"

namespace sketchcar {

/// What a streamed reply held in chunks of an encoding that is unknown here.
struct Undecoded {
  /// Each such series, with the time after which the sink was given nothing of it.
  absl::flat_hash_map<Labels, Millis> given_until;
  std::size_t reply_bytes = 0;  ///< Of the whole reply.
};

/// Hands the series in remote read's messages to a sink: without external labels, clipped to a range, in
/// order of time and without repeats. Fails with kCorrupt, kUnsupported or the sink's error.
class SeriesDecoder {
 public:
  /// Keeps references to the last two.
  SeriesDecoder(TimeRange range, const ExternalLabels& external_labels, SeriesSink& sink)
      : range_(range), external_labels_(external_labels), sink_(sink) {}

  Status decode_frame(std::string_view message);                           // A ChunkedReadResponse.
  Status decode_block(std::string_view message, std::size_t query_count);  // A ReadResponse.

  /// From its first unknown chunk on, a series is left out of what the sink is given, and noted here.
  Undecoded& undecoded() { return undecoded_; }

 private:
  Status decode_series_list(std::string_view message, ReadMode mode);
  Status decode_series(std::string_view series, ReadMode mode);
  Status decode_chunk(std::string_view chunk, const Labels& labels);
  Status leave_undecoded(const Labels& labels, Millis chunk_start);
  Status flush_if_full(const Labels& labels);
  Status flush(const Labels& labels);

  TimeRange range_;
  const ExternalLabels& external_labels_;
  SeriesSink& sink_;
  Undecoded undecoded_;
  Labels last_given_;  // The frames of one series follow each other.
  Millis last_given_time_ = kStartOfTime;
  // Of the series in hand.
  std::vector<Label> labels_;
  SampleBuffer samples_;
  SentHistogram histogram_;
  ReadHistograms histograms_;
  bool is_undecoded_ = false;
};

}  // namespace sketchcar
