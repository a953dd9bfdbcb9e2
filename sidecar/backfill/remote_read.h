#pragma once

#include <vector>

#include "promql/model/matcher.h"
#include "promql/model/sample.h"
#include "sidecar/http/client.h"
#include "sidecar/write/series_labels.h"

namespace sketchcar {

/// Takes what a remote read returns. An error from any method ends the read with that error.
class SeriesSink {
 public:
  virtual ~SeriesSink() = default;

  /// Takes samples of the range asked for, in strictly ascending time. A series may come in several calls,
  /// and those may overlap. The components of its native histograms come as series, just before it.
  virtual Status take_samples(const Labels& labels, SampleSpan samples) = 0;
  /// Offered a reply that comes in one block. It is decoded only if this returns false.
  virtual bool take_undecoded(std::string_view /*reply*/) { return false; }
  /// Asked before each piece of the reply.
  virtual Status check_still_wanted() = 0;
};

enum class ReadMode {
  kChunks,   ///< Streamed, so memory is bounded by a frame.
  kSamples,  ///< One block, held whole. Slower for long ranges, but the server decodes its own chunks.
};

struct ReadQuery {
  std::vector<Selector> selectors;
  TimeRange range;
  Headers headers;  ///< Sent along, as for credentials.
  Caller caller;
};

/// Fetches a stretch of some series from Prometheus's remote read, and returns the mode that it answered in.
/// Only success means that `sink` was given everything. What comes in chunks of an unknown encoding is asked
/// for again as samples, without repeating what `sink` has, and then the mode is kSamples. kUnsupported means
/// that such chunks overlap others, for which preferring kSamples still works.
Result<ReadMode> remote_read(HttpClient& upstream, const ReadQuery& wanted, ReadMode preferred,
                             const ExternalLabels& external_labels, SeriesSink& sink);

}  // namespace sketchcar
