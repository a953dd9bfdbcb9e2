#pragma once

#include "precompute/catalog/catalog.h"

namespace sketchcar {

/// Store documents this. Returns the bytes that it has asked for.
std::size_t preload(const Catalog& catalog);

}  // namespace sketchcar
