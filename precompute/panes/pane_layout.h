#pragma once

#include <cstdint>
#include <string>

#include "precompute/plan.h"

namespace sketchcar {

/// The summary of one series over one pane.
struct Pane {
  WindowSummary summary;
  /// Every value is finite and not negative, so that any part of the pane adds to a sum or an increase.
  bool is_plain = true;
};

/// What Pane::is_plain says of these values.
bool are_plain(std::span<const double> values);

/// How one metric's panes divide time, and how each is packed into a record of fixed size.
///
/// A record is little-endian, and its times are 32-bit offsets from the pane's start, 0 for none. It has
/// count (u32), flags (u8: `specials`, then 8 unless plain), the stale marker's time, and the last sample's
/// time and value (f64). Then, for each planned part: the sum and its compensation; min and max; squared
/// deviations; the first and the previous sample; the loss to resets and its compensation, resets (u32) and
/// changes (u32). A record of zeros is an empty pane.
class PaneLayout {
 public:
  /// Longer panes would overflow a record's offsets.
  static constexpr Millis kMaxLength = 32 * kDay;

  explicit PaneLayout(PanePlan plan);

  const PanePlan& plan() const { return plan_; }
  std::size_t levels() const { return plan_.lengths.size(); }
  Millis length(std::size_t level) const { return plan_.lengths[level]; }
  bool has_sketches() const { return plan_.sketch_alpha > 0; }
  std::size_t record_bytes() const { return record_bytes_; }

  std::int64_t index_of(std::size_t level, Millis time) const { return floor_div(time - 1, length(level)); }
  TimeRange span_of(std::size_t level, std::int64_t index) const {
    return {index * length(level) + 1, (index + 1) * length(level)};
  }
  /// The whole panes that lie in `range`, and those that it touches.
  TimeRange inner(std::size_t level, TimeRange range) const {
    return {ceil_to(range.first - 1, length(level)) + 1, floor_to(range.last, length(level))};
  }
  TimeRange outer(std::size_t level, TimeRange range) const {
    return {floor_to(range.first - 1, length(level)) + 1, ceil_to(range.last, length(level))};
  }

  /// `start` is the multiple of the pane's length just before it.
  void pack(const Pane& pane, Millis start, std::string& out) const;
  /// Sets every planned part of `pane`, and leaves the others alone.
  void unpack(const char* record, Millis start, Pane& pane) const;

 private:
  PanePlan plan_;
  std::size_t record_bytes_ = 0;
};

}  // namespace sketchcar
