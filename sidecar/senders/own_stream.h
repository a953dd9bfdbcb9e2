#pragma once

#include <map>
#include <string>

namespace sketchcar {

/// What a series in upstream's stream has for one label, unless the series has that label itself.
struct ExpectedLabel {
  std::string value;  ///< Empty for a replica label that upstream does not add.
  /// Whether a series that lacks it is another sender's. An agent that feeds both servers adds nothing.
  bool is_required = false;

  friend bool operator==(const ExpectedLabel&, const ExpectedLabel&) = default;
};

/// The labels by which upstream's stream is known, by name.
using OwnStream = std::map<std::string, ExpectedLabel>;

}  // namespace sketchcar
