#pragma once

#include "precompute/catalog/catalog.h"

namespace sketchcar {

/// A head is cut once its series have about this many samples each.
constexpr std::size_t kHeadSamplesPerSeries = 240;

// A cut closes heads and writes them into blocks. After a failure they stay in memory, and are tried again.

/// Cuts those that are closed already or have grown long, and all if together they are nearly too large.
Status cut_due_heads(Catalog& catalog);
Status cut_all_heads(Catalog& catalog);
/// Store documents this.
Status make_room(Catalog& catalog);

}  // namespace sketchcar
