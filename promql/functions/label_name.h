#pragma once

#include "promql/model/ascii.h"
#include "promql/model/dialect.h"
#include "promql/model/utf8.h"

namespace sketchcar {

/// Whether a query may make a label called `name`.
inline bool is_valid_label_name(std::string_view name, const Dialect& dialect) {
  if (name.empty()) return false;
  if (dialect.since(3, 0)) return is_valid_utf8(name);
  return !is_digit(name.front()) && std::all_of(name.begin(), name.end(), is_word_character);
}

}  // namespace sketchcar
