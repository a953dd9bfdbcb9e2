#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace sketchcar {

/// Up to index `end` of a broken line, word i is level + slope * i. The arithmetic wraps.
struct LinePiece {
  std::size_t end;
  std::uint64_t level;
};

/// The times of a series whose scrapes keep to one interval. A piece ends wherever one was missed or late.
struct BrokenLine {
  std::span<const LinePiece> pieces;  ///< None is empty. What lies past `size` does not count.
  std::uint64_t slope = 0;            ///< Above 0.
  std::size_t size = 0;
};

}  // namespace sketchcar
