#pragma once

#include <optional>

#include "precompute/store.h"
#include "promql/model/allowance.h"
#include "sidecar/present/scrapes.h"

namespace sketchcar {

/// The newest samples of some series, split by target: those whose scrapes have all arrived, and the rest.
struct ArrivedScrapes {
  FetchedSeries whole;
  SeriesChoice rest;            ///< It has `instances`, of which there may be none.
  bool is_rest_vouched = true;  ///< Each of its series is known to change only with a scrape.
};

/// Holds what `store` has of `choice` in `range` against `scrapes`. All that lies before must have arrived.
/// Gives nothing if a series is not dated by its scrapes, or a metric has no series to show that it is, or
/// `memory` is spent.
std::optional<ArrivedScrapes> find_arrived(const Store& store, const SeriesChoice& choice, TimeRange range,
                                           const Scrapes& scrapes, Allowance& memory);

/// Adds to `arrived.whole` what `fetched` has of `arrived.rest`, but for scrapes that came after `scrapes`.
/// Returns false if a series may not be dated by its scrapes.
bool add_rest(ArrivedScrapes& arrived, const FetchedSeries& fetched, TimeRange range, const Scrapes& scrapes);

}  // namespace sketchcar
