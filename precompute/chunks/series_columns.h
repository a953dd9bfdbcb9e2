#pragma once

#include <vector>

#include "precompute/chunks/chunk.h"

namespace sketchcar {

/// The samples of one series after another. The series of one target share their columns of times, so it
/// keeps the last series' times and, where the next has the same, decodes only values.
/// The chunks that it is given must stay where they are for as long as it lives.
class SeriesColumns {
 public:
  void reserve(std::size_t samples) { edit().resize(samples); }
  void start_series();
  /// As Chunk::decode.
  bool add(const Chunk& chunk, TimeRange range);
  void add(SampleSpan samples);
  /// For changing what was added, after which no decoding is shared with or by this series.
  SampleBuffer& edit();
  /// Returns whether the times are sure to be those of the series before.
  bool finish_series(bool drops_stale_markers);

  std::size_t size() const { return samples_.size(); }
  SampleSpan span() const {
    return {samples_.span().times, samples_.span().values, never_falls_ && !is_edited_};
  }

 private:
  /// Where a run of the times came from.
  struct Origin {
    const char* column = nullptr;  // Null for plain samples.
    TimeRange range;
    Chunk::Slice slice;
  };

  void remember(const Origin& origin);
  /// Takes in the values from `first` on.
  void note_falls(std::size_t first, bool never_fall);

  SampleBuffer samples_;
  std::vector<Origin> origins_;  // Those from `next_` on are of times that are still there, past the end.
  std::vector<Millis> edited_times_;  // Of the last series, if it was edited.
  std::size_t next_ = 0;
  std::size_t last_size_ = 0;
  bool never_falls_ = true;
  bool has_new_times_ = true;
  bool is_edited_ = true;
};

}  // namespace sketchcar
