#pragma once

#include "precompute/catalog/catalog.h"

namespace sketchcar {

// A cut closes heads and writes them into blocks. After a failure they stay in memory, and are tried again.

/// Cuts those that are closed already or have grown long, and all if together they are nearly too large.
Status cut_due_heads(Catalog& catalog);
Status cut_all_heads(Catalog& catalog);
/// Store documents this.
Status make_room(Catalog& catalog);

}  // namespace sketchcar
