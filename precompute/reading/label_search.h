#pragma once

#include "precompute/catalog/catalog.h"

namespace sketchcar {

/// Store::look_up() documents this.
Result<LookUpResult> search_labels(const Catalog& catalog, const LookUp& asked, Allowance& allowance);

}  // namespace sketchcar
