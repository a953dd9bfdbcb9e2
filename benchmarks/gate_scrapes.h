#pragma once

#include <random>

#include "precompute/store.h"

namespace sketchcar::benchmarks {

/// What one Prometheus scrapes from 40 targets in 4 services: the gauge `latency` and the counter `requests`.
class Scrapes {
 public:
  /// From `burst` on, latencies are eight times as high.
  Scrapes(const std::string& cluster, Millis interval, Millis burst);

  /// Takes the scrapes that fall in `range`.
  void advance(TimeRange range);
  void write_to(Store& store) const;
  /// The size of those scrapes as one remote write request, with each series' labels once.
  std::size_t remote_write_bytes() const;

 private:
  struct Series {
    Labels labels;
    Millis offset = 0;
    double total = 0;
    std::vector<Sample> samples;
  };

  Millis interval_;
  Millis burst_;
  std::mt19937_64 dice_;
  std::vector<Series> series_;
};

}  // namespace sketchcar::benchmarks
