#pragma once

#include "precompute/catalog/catalog.h"

namespace sketchcar {

/// Writes at most one block. Store documents this.
bool compact(Catalog& catalog);

}  // namespace sketchcar
