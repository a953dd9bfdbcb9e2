#pragma once

#include "precompute/catalog/catalog.h"

namespace sketchcar {

struct Insertion {
  LayerSize growth;           ///< Its span is that of the samples that are new.
  std::size_t conflicts = 0;  ///< Samples for a time at which another value is held.
};

/// Adds to a series of an open head those of `samples` that neither it nor a part of its metric has. Requires
/// that Catalog::writes is shared, and takes Catalog::mutex.
Insertion insert_samples(Catalog& catalog, HeadSeries& series, SampleSpan samples);
/// In any layer. Requires the same.
bool has_sample_at(Catalog& catalog, const HeadSeries& series, Millis time);

/// Requires Catalog::mutex.
void note_growth(Catalog& catalog, MetricHead& head, const LayerSize& growth);

/// The open head of a metric, which it starts if need be. Requires Catalog::mutex.
MetricHead& open_head(Metric& metric);

}  // namespace sketchcar
