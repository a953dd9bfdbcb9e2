#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>

#include "precompute/series/series.h"
#include "precompute/series/series_set.h"
#include "precompute/tail.h"
#include "promql/model/matcher.h"

namespace sketchcar {

/// Joins the held samples of one metric's chosen series to those of a Tail, which must outlive it.
class TailReader {
 public:
  /// Adds to `selection`, for as long as this lives, the series that only the tail has so far.
  TailReader(const Tail& tail, std::string_view metric, const Selector& selector, Selection& selection);

  Millis complete_until() const { return complete_until_; }
  /// As SampleLog::read(). Requires the series' lock.
  bool read(const Series& series, TimeRange range, SampleBuffer& out) const;

 private:
  struct Fetched {
    SampleSpan samples;
    bool is_held = false;
  };

  Millis complete_until_;
  absl::flat_hash_map<Labels, Fetched> fetched_;
  std::deque<Series> newborn_;
};

}  // namespace sketchcar
