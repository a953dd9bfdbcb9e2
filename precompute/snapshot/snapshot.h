#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "precompute/store.h"

namespace sketchcar {

/// Saves the store atomically and returns the file's size. Writes and queries go on meanwhile; upkeep waits.
/// A write that ended before `begin` did is in the file, and a later one may be in it in part.
///
/// `origin` stands for all that decides which labels a series is stored under. `begin` is optional, runs once
/// upkeep has paused, and gives a number for load_snapshot() to return.
Result<std::uint64_t> save_snapshot(const Store& store, const std::string& path, std::string_view origin,
                                    const std::function<Result<std::int64_t>()>& begin = {});

struct LoadedSnapshot {
  std::int64_t log_segment = 0;  ///< What `begin` gave.
  std::size_t series = 0;
  std::size_t tables = 0;
};

/// Loads what still applies under the store's plan. Requires a store that has had no write or repair, and
/// gets none meanwhile. With an upstream, the stream's last stretch is left for backfill. With none, the
/// stream goes on: the caller must write again all that came after `begin`, or else call
/// note_lost_requests().
///
/// Safe on any file. After a failure the store covers nothing: kCorrupt for damage, kUnsupported for a newer
/// version or another origin, and kUnavailable if the file cannot be read.
Result<LoadedSnapshot> load_snapshot(Store& store, const std::string& path, std::string_view origin);

/// Declares that requests are missing between the last write and the next, which makes a hole around them.
void note_lost_requests(Store& store);

}  // namespace sketchcar
