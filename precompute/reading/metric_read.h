#pragma once

#include "precompute/reading/row_reader.h"
#include "precompute/state/metric.h"
#include "precompute/store.h"

namespace sketchcar {

/// Whether panes of `layout`, which may be null, can stand in for the samples that `function` reads.
bool panes_can_serve(const PaneLayout* layout, const WindowFunction& function);

/// One function over the chosen series of one metric.
struct MetricRead {
  const Metric& metric;
  const Coverage& coverage;
  bool prefers_panes;
  const SeriesRead& request;
  Precision precision;
  const SliverPolicy& slivers;
  bool is_awaited;  ///< Someone waits for it, so it is worth more than one core.
  /// That of the sink's by_group(), where this metric is all that the sink takes. Otherwise null.
  const Grouping* grouping;
  const Tail* tail;  ///< Null unless the windows reach into it.
};

/// Reads from the cheaper of samples and panes. A window that cuts a pane goes down a ladder: held samples,
/// a bound on the pane's share, and a sliver fetched from Prometheus. Past that it fails with kInexact.
Status read_metric(const MetricRead& read, RowSink& sink);

}  // namespace sketchcar
