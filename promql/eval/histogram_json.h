#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>

#include "promql/functions/native/buckets.h"

namespace sketchcar {

/// Writes native histograms as the API does. It remembers the text of each bucket's ends.
class HistogramWriter {
 public:
  /// The most that append() adds.
  static std::size_t max_bytes(const Histogram& histogram);
  void append(const Histogram& histogram, std::string& json);

 private:
  /// All of a bucket's text up to its count.
  const std::string& start_of(const Bucket& bucket, const Histogram& histogram);

  struct Layout {
    int schema = 0;
    double zero_threshold = 0;
    std::vector<double> custom_bounds;
  };
  Layout layout_;  // Of the buckets in `starts_`.
  absl::flat_hash_map<std::pair<Bucket::Side, int>, std::string> starts_;
  std::vector<Bucket> buckets_;
  std::vector<double> counts_;
};

}  // namespace sketchcar
