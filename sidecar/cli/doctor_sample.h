#pragma once

#include <string>
#include <vector>

#include "sidecar/upstream/head_stats.h"
#include "sidecar/upstream/prometheus_config.h"

namespace sketchcar {

/// What some series take in the store, without tables and panes.
struct Footprint {
  double series = 0;
  double components = 0;     ///< Of native histograms. The store keeps each as a series.
  double index_bytes = 0;    ///< On disk, however long the history is.
  double bytes_per_day = 0;  ///< On disk.
  double open_bytes = 0;     ///< Of samples in the head, just before it is cut.
  std::size_t sampled_series = 0;

  double disk_bytes(Millis history) const {
    return index_bytes + bytes_per_day * static_cast<double>(history) / kDay;
  }
};

/// Estimates the footprint of `metrics`, which are in order, and beside which upstream has `left_out` more.
/// It reads the newest hours of a few hundred series from each of at most 40 metrics, one at a time, and
/// encodes them as the store would. Fails as remote_read() does.
Result<Footprint> measure_footprint(HttpClient& upstream, const HeadStats& head,
                                    const std::vector<std::string>& metrics, std::size_t left_out,
                                    const ExternalLabels& external_labels);

/// A remote read that matches nothing.
Status try_remote_read(HttpClient& upstream, Millis now);

}  // namespace sketchcar
