#pragma once

#include "promql/eval/route.h"
#include "promql/functions/notes.h"

namespace sketchcar {

// A table keeps values and no notes. So it keeps only those values whose notes follow from the expression.

/// Adds those notes for `route` and all below it. Returns whether any is given only if a series has a value.
bool add_standing_notes(const Route& route, bool has_values, Notes& notes);

/// The one note that is given however little of a route is computed here.
void warn_of_sorts(const Route& route, Notes& notes);

}  // namespace sketchcar
