#pragma once

#include "precompute/state/state.h"

namespace sketchcar {

/// A repair's samples are all held, at a few bytes each, before any can be freed.
std::size_t most_samples_per_repair(std::size_t memory_limit_bytes);

// The store's side of backfill. Store documents each of these.

std::optional<Repair> begin_repair(State& state, const RepairLimits& limits);
Status fill(State& state, const Labels& labels, SampleSpan samples);
void finish_repair(State& state, const Repair& repair, bool is_complete);
void rebuild(State& state, std::string_view name, TimeRange range);

}  // namespace sketchcar
