#pragma once

#include "precompute/state/state.h"

namespace sketchcar {

// The store's side of backfill. Store documents each of these.

std::optional<Repair> begin_repair(State& state, const RepairLimits& limits);
Status fill(State& state, const Labels& labels, SampleSpan samples);
void finish_repair(State& state, const Repair& repair, bool is_complete);
void rebuild(State& state, std::string_view name, TimeRange range);

}  // namespace sketchcar
