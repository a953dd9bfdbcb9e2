#pragma once

#include <string_view>
#include <vector>

#include "sidecar/backfill/remote_read.h"

namespace sketchcar {

/// Hands the series in remote read's messages to a sink: without external labels, clipped to a range, in
/// order of time and without repeats. Fails with kCorrupt, kUnsupported or the sink's error.
class SeriesDecoder {
 public:
  /// Keeps references to the last two.
  SeriesDecoder(TimeRange range, const ExternalLabels& external_labels, SeriesSink& sink)
      : range_(range), external_labels_(external_labels), sink_(sink) {}

  Status decode_frame(std::string_view message);                           // A ChunkedReadResponse.
  Status decode_block(std::string_view message, std::size_t query_count);  // A ReadResponse.

 private:
  Status decode_series_list(std::string_view message, ReadMode mode);
  Status decode_series(std::string_view series, ReadMode mode);
  Status decode_chunk(std::string_view chunk);
  Status flush(const Labels& labels);

  TimeRange range_;
  const ExternalLabels& external_labels_;
  SeriesSink& sink_;
  // Of the series in hand.
  std::vector<Label> labels_;
  SampleBuffer samples_;
  bool has_histograms_ = false;
};

}  // namespace sketchcar
