#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sketchcar::testing {

/// A field of a Protobuf message whose schema is unknown. Every binary input is a list of these, as are the
/// formats inside it, so one mutator can change any of them and keep all the lengths around it right.
struct Part {
  enum class Kind { kVarint = 0, kFixed64 = 1, kBytes = 2 };

  std::uint32_t tag = 0;
  Kind kind = Kind::kBytes;
  std::uint64_t number = 0;
  std::string bytes;
};

/// Nothing unless all of `message` is fields.
std::optional<std::vector<Part>> split_parts(std::string_view message);
std::string join_parts(const std::vector<Part>& parts);

}  // namespace sketchcar::testing
