#pragma once

#include <optional>
#include <vector>

#include "precompute/chunks/chunk.h"
#include "promql/model/broken_line.h"

namespace sketchcar {

/// Joins the times of one series into a broken line, at a cost that follows its breaks and not its samples.
class LineBuilder {
 public:
  std::size_t pieces() const { return pieces_.size(); }
  /// How many times the first `pieces` hold.
  std::size_t size_of(std::size_t pieces) const { return pieces > 0 ? pieces_[pieces - 1].end : 0; }
  BrokenLine line(std::size_t size) const { return {pieces_, slope_, size}; }

  // These add nothing, and say so, where the times do not keep to the line's interval.
  /// Takes the times in `wanted`, which lies in the chunk's span, and returns which those are.
  std::optional<Chunk::Slice> add(const Chunk& chunk, TimeRange wanted);
  bool add(std::span<const Millis> times);

  void keep_first(std::size_t pieces);
  bool is_drawn(std::size_t pieces) const { return drawn_ >= pieces; }
  /// Writes out the times that it has not written yet, and may touch kSpareWords more.
  void draw(Millis* times);

 private:
  bool take_slope(std::uint64_t slope, std::size_t count);

  std::vector<LinePiece> pieces_;
  std::uint64_t slope_ = 0;
  std::size_t drawn_ = 0;  // Pieces.
};

}  // namespace sketchcar
