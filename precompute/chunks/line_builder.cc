#include "precompute/chunks/line_builder.h"

#include <algorithm>

#include "precompute/chunks/integer_column.h"

namespace sketchcar {
namespace {

/// With more, a search among the times themselves is quicker.
constexpr std::size_t most_pieces_for(std::size_t times) { return times / 8 + 3; }

bool is_interval(std::uint64_t slope) { return slope > 0 && slope <= kDay; }

std::size_t count_until(const ColumnLine& line, Millis time) {
  std::size_t count = 0;
  for (const LinePiece piece : line.pieces()) {
    const std::uint64_t first = piece.level + line.slope * count;
    if (static_cast<Millis>(first) > time) break;
    const std::uint64_t distance = static_cast<std::uint64_t>(time) - first;
    if (distance < line.slope * (piece.end - count - 1)) return count + distance / line.slope + 1;
    count = piece.end;
  }
  return count;
}

}  // namespace

bool LineBuilder::take_slope(std::uint64_t slope, std::size_t count) {
  if (!pieces_.empty()) return slope == slope_ || count == 1;
  slope_ = slope;
  return is_interval(slope);
}

std::optional<Chunk::Slice> LineBuilder::add(const Chunk& chunk, TimeRange wanted) {
  if (wanted.empty()) return Chunk::Slice();
  ColumnLine own;
  if (!read_line(ByteReader(chunk.times), chunk.count, own) || own.count > most_pieces_for(chunk.count) ||
      !take_slope(own.slope, chunk.count))
    return std::nullopt;
  own.slope = slope_;
  Chunk::Slice slice{0, chunk.count};
  if (wanted.first > chunk.span.first) slice.from = count_until(own, wanted.first - 1);
  if (wanted.last < chunk.span.last) slice.to = std::max(count_until(own, wanted.last), slice.from);
  if (slice.size() == 0) return slice;
  const std::size_t shift = size_of(pieces()) - slice.from;
  for (const LinePiece piece : own.pieces()) {
    if (piece.end > slice.from)
      pieces_.push_back({std::min(piece.end, slice.to) + shift, piece.level - slope_ * shift});
    if (piece.end >= slice.to) break;
  }
  return slice;
}

bool LineBuilder::add(std::span<const Millis> times) {
  const std::size_t before = pieces();
  if (before == 0 && !take_slope(static_cast<std::uint64_t>(usual_interval(times)), times.size()))
    return false;
  const auto is_break = [this](Millis time, Millis next) {
    return next - time != static_cast<Millis>(slope_);
  };
  for (auto first = times.begin(); first != times.end();) {
    if (pieces() - before == most_pieces_for(times.size())) {
      pieces_.resize(before);
      return false;
    }
    const auto end = std::min(std::adjacent_find(first, times.end(), is_break), times.end() - 1) + 1;
    const std::size_t start = size_of(pieces());
    pieces_.push_back(
        {start + static_cast<std::size_t>(end - first), static_cast<std::uint64_t>(*first) - slope_ * start});
    first = end;
  }
  return true;
}

void LineBuilder::keep_first(std::size_t pieces) {
  pieces_.resize(pieces);
  drawn_ = std::min(drawn_, pieces);
}

void LineBuilder::draw(Millis* times) {
  draw_line(size_of(drawn_), std::span(pieces_).subspan(drawn_), slope_,
            reinterpret_cast<std::uint64_t*>(times));
  drawn_ = pieces_.size();
}

}  // namespace sketchcar
