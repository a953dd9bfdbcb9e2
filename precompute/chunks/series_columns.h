#pragma once

#include <atomic>
#include <vector>

#include "precompute/chunks/line_builder.h"

namespace sketchcar {

/// The samples of one series after another. The series of one target share their columns of times, so it
/// keeps the last series' times and decodes none where the next has the same. Values wait until it is known
/// which of them are wanted, and regular times are written out only on demand. The chunks that it is given
/// must stay where they are for as long as it lives.
class SeriesColumns {
 public:
  void reserve(std::size_t samples) { edit().resize(samples); }
  void start_series();
  /// Takes the samples in `range`. Sets `is_damaged`, now or on decoding, if they are malformed.
  void add(const Chunk& chunk, TimeRange range, std::atomic<bool>& is_damaged);
  void add(SampleSpan samples);
  /// For changing what was added, after which no decoding is shared with or by this series.
  SampleBuffer& edit();
  /// Returns whether the times are sure to be those of the series before.
  bool finish_series(bool drops_stale_markers);

  std::size_t size() const { return samples_.size(); }
  std::span<const Millis> times();
  /// The same times, where they are regular. Requires finish_series().
  std::optional<BrokenLine> line() const;
  /// False only if each time so far is later than those before.
  bool may_overlap() const { return may_overlap_ || is_edited_; }
  /// False only if no chunk has a value that is lower than the one before. One may still fall between two.
  bool may_fall_in_a_chunk() const { return !never_falls_; }

  static constexpr std::uint32_t kLastIndex = UINT32_MAX;

  /// What this and the next give as times is anything, unless times() has been called.
  SampleSpan decode();
  /// Gives the values at `indices`, and anything at the others. They never fall, and end with kLastIndex.
  /// decode() may follow.
  SampleSpan decode_at(const std::uint32_t* indices);

 private:
  /// Where a run of the times came from.
  struct Origin {
    const char* column = nullptr;  // Null for plain samples.
    TimeRange range;
    Chunk::Slice slice;
    std::size_t pieces = 0;  // Of the line, up to its end.
  };
  /// Values that are yet to be decoded, or copied from `plain_values_` where there is no chunk.
  struct Waiting {
    bool is_plain() const { return is_damaged == nullptr; }
    Chunk chunk() const { return {.count = count, .values = values}; }

    std::size_t first = 0;
    Chunk::Slice slice;
    std::size_t count = 0;
    std::string_view values;
    std::atomic<bool>* is_damaged = nullptr;
  };

  std::size_t own_pieces() const { return next_ > 0 ? origins_[next_ - 1].pieces : 0; }
  bool is_on_line() const { return !is_edited_ && line_.size_of(own_pieces()) >= size(); }
  void note_span(TimeRange span);
  void forget_rest();
  void remember(const char* column, TimeRange range, Chunk::Slice slice);
  template <typename DecodeChunk>
  SampleSpan decode_each(DecodeChunk decode_chunk);

  SampleBuffer samples_;
  LineBuilder line_;             // The times up to the first that are not regular.
  std::vector<Origin> origins_;  // Those from `next_` on are of times that are still there, past the end.
  std::vector<Waiting> waiting_;
  ValueColumn plain_values_;
  std::vector<Millis> edited_times_;  // Of the last series, if it was edited.
  std::size_t next_ = 0;
  std::size_t last_size_ = 0;
  Millis latest_ = kStartOfTime;
  bool may_overlap_ = false;
  bool never_falls_ = true;
  bool has_new_times_ = true;
  bool is_edited_ = true;
};

}  // namespace sketchcar
