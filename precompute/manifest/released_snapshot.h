#pragma once

#include "precompute/manifest/saved_state.h"

namespace sketchcar {

/// The only reader of snapshots 1 and 2, in which the first release kept everything. It writes their samples
/// and panes into blocks and puts their cells into the tables, in bounded memory, and leaves the file alone.
/// Requires Catalog::maintaining. Fails as Manifest::load() does.
Result<SavedState> read_released_snapshot(Catalog& catalog, const std::string& path, std::string_view origin);

}  // namespace sketchcar
