#pragma once

#include "precompute/catalog/catalog.h"

namespace sketchcar {

/// Stores a batch's samples in the head and moves the stream on. Blocks, panes and tables are made later.
WriteOutcome ingest(Catalog& catalog, const WriteBatch& batch);

}  // namespace sketchcar
