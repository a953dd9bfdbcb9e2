#pragma once

#include <string_view>
#include <vector>

#include "precompute/histogram_components.h"
#include "promql/model/result.h"
#include "promql/model/sample.h"

namespace sketchcar {

/// A native histogram as Prometheus sends it, in a message or a chunk. Meant to be reused.
struct SentHistogram {
  struct Span {
    std::int64_t offset = 0;  ///< From the end of the one before.
    std::uint64_t length = 0;
  };
  struct Side {
    std::vector<Span> spans;
    std::vector<double> counts;
  };

  /// Reads the Histogram of remote write and remote read. Damage throws, as wire_format.h says.
  void read(std::string_view message);
  /// Up to 3.6, Prometheus leaves custom bounds out of remote write 1.0, and for longer out of remote read's
  /// samples. There, one that seems to have a single bucket cannot be believed.
  bool may_lack_bounds() const {
    return schema == Histogram::kCustomSchema && custom_bounds.empty() && !is_stale(sum);
  }
  /// Fails with kBadData where Prometheus would refuse the counts, though they can be kept.
  Status check_counts() const;
  /// Appends its components, and gives the sample of the series itself: a marker, or a stale marker.
  /// Fails with kBadData on a malformed one, and then appends nothing.
  Result<Sample> split(std::vector<ComponentValue>& components) const;

  Millis time = 0;
  std::int64_t schema = 0;
  bool is_gauge = false;
  bool has_whole_counts = true;
  double count = 0;
  double sum = 0;
  double zero_threshold = 0;
  double zero_count = 0;
  Side positive;
  Side negative;
  std::vector<double> custom_bounds;
};

}  // namespace sketchcar
