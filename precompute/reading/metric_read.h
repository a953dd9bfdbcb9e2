#pragma once

#include "precompute/reading/row_reader.h"

namespace sketchcar {

/// Whether panes of `layout`, which may be null, can stand in for the samples that `function` reads.
bool panes_can_serve(const PaneLayout* layout, const WindowFunction& function);

/// One metric as it was at one moment, over the span of some windows.
struct MetricView {
  std::string name;
  Coverage coverage;
  std::vector<Part> parts;  ///< Those of samples.
  std::vector<TailSamples> tail;
  Millis interval = 0;  ///< Of a typical series, or 0 where unknown.
  bool prefers_panes = false;
  bool has_histograms = false;
};

/// One function over the chosen series of one metric.
struct MetricRead {
  const SeriesRead& request;
  Precision precision;
  bool is_awaited;  ///< Someone waits for it, so it is worth more than one core.
  /// That of the sink's by_group(), where this metric is all that the sink takes. Otherwise null.
  const Grouping* grouping;
};

/// Reads from the cheapest of samples, the summaries of chunks, and panes. A window that cuts a pane whose
/// samples are gone gets a bound on that pane's share, or else fails with kInexact.
Status read_metric(MetricView metric, const MetricRead& read, RowSink& sink);

}  // namespace sketchcar
