#pragma once

#include <string>

#include "promql/model/labels.h"

namespace sketchcar {

class ByteReader;

/// A varint count, and then each label's name and value, in order of name, as a varint length and bytes.
void append_labels(std::string& out, const Labels& labels);
Labels read_labels(ByteReader& in);  // Safe on any bytes.

}  // namespace sketchcar
