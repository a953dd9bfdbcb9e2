#pragma once

#include "sidecar/upstream/fidelity.h"

namespace sketchcar {

class DataFolder;

/// What upstream last said of itself, by which a restart can serve the past while it is out of reach.
struct SavedFacts {
  StreamFacts stream;
  Exclusions::Reasons ambiguous;
  friend bool operator==(const SavedFacts&, const SavedFacts&) = default;
};

/// Nothing if there are none. A file that cannot be read is set aside.
std::optional<SavedFacts> load_facts(const DataFolder& folder);
Status save_facts(const DataFolder& folder, const SavedFacts& facts);

}  // namespace sketchcar
