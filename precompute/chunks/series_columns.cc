#include "precompute/chunks/series_columns.h"

#include <algorithm>
#include <utility>

#include "precompute/chunks/sample_runs.h"

namespace sketchcar {

void SeriesColumns::start_series() {
  if (is_edited_) origins_.clear();
  has_new_times_ = is_edited_;
  is_edited_ = false;
  never_falls_ = true;
  next_ = 0;
  samples_.clear();
}

void SeriesColumns::remember(const Origin& origin) {
  origins_.resize(next_++);
  origins_.push_back(origin);
  has_new_times_ = true;
}

void SeriesColumns::note_falls(std::size_t first, bool never_fall) {
  const double* const values = samples_.values();
  never_falls_ =
      never_falls_ && never_fall && (first == 0 || first == size() || values[first - 1] <= values[first]);
}

bool SeriesColumns::add(const Chunk& chunk, TimeRange range) {
  const TimeRange wanted = chunk.span.clipped(range);
  if (next_ < origins_.size() && origins_[next_].column == chunk.times.data() &&
      origins_[next_].range == wanted) {
    ++next_;
  } else if (const std::optional<Chunk::Slice> slice = chunk.decode_times(wanted, samples_)) {
    remember({chunk.times.data(), wanted, *slice});
  } else {
    edit();
    return false;
  }
  const std::size_t first = size();
  if (!chunk.decode_values(origins_[next_ - 1].slice, samples_)) {
    edit();
    return false;
  }
  note_falls(first, chunk.never_falls);
  return true;
}

void SeriesColumns::add(SampleSpan samples) {
  if (samples.empty()) return;
  const std::size_t at = samples_.size();
  samples_.resize(at + samples.size());
  std::ranges::copy(samples.values, samples_.values() + at);
  note_falls(at, never_falls_ && std::ranges::is_sorted(samples.values));
  if (next_ < origins_.size() && origins_[next_].column == nullptr &&
      origins_[next_].slice.to == samples.size() &&
      std::equal(samples.times.begin(), samples.times.end(), samples_.times() + at)) {
    ++next_;
    return;
  }
  std::ranges::copy(samples.times, samples_.times() + at);
  remember({.slice = {0, samples.size()}});
}

SampleBuffer& SeriesColumns::edit() {
  origins_.resize(next_);
  is_edited_ = true;
  return samples_;
}

bool SeriesColumns::finish_series(bool drops_stale_markers) {
  const bool has_same_origins = !has_new_times_ && next_ == origins_.size();
  origins_.resize(next_);
  if (drops_stale_markers && size() > 0) {
    // A series that has ended has just one, whose loss moves no time.
    if (is_stale(samples_.span().values.back())) samples_.resize(size() - 1);
    if (count_stale_markers(samples_.span().values) > 0) drop_stale_markers(edit());
  }
  const bool has_same_size = std::exchange(last_size_, size()) == size();
  const std::span<const Millis> times = is_edited_ ? samples_.span().times : std::span<const Millis>();
  const bool has_same_edits = std::ranges::equal(times, edited_times_);
  if (!has_same_edits) edited_times_.assign(times.begin(), times.end());
  return has_same_size && has_same_edits && (is_edited_ || has_same_origins);
}

}  // namespace sketchcar
