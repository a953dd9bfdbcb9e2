#include "precompute/sketches/packed_labels.h"

#include "precompute/sketches/packing.h"

namespace sketchcar {

void append_labels(std::string& out, const Labels& labels) {
  const std::vector<Label> all = labels.all();
  append_varint(out, all.size());
  for (const auto& [name, value] : all) {
    append_text(out, name);
    append_text(out, value);
  }
}

Labels read_labels(ByteReader& in) {
  std::vector<Label> labels;
  for (std::uint64_t left = in.varint(); left > 0 && in.ok(); --left) {
    const Label label{read_text(in), read_text(in)};
    if (label.value.empty() || label.name <= (labels.empty() ? "" : labels.back().name)) in.fail();
    labels.push_back(label);
  }
  return in.ok() ? Labels(labels) : Labels();
}

}  // namespace sketchcar
