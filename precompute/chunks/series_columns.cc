#include "precompute/chunks/series_columns.h"

#include <algorithm>
#include <utility>

#include "precompute/chunks/sample_runs.h"
#include "precompute/chunks/word_loops.h"

namespace sketchcar {

void SeriesColumns::start_series() {
  if (is_edited_) origins_.clear();
  has_new_times_ = is_edited_;
  is_edited_ = false;
  never_falls_ = true;
  may_overlap_ = false;
  latest_ = kStartOfTime;
  next_ = 0;
  samples_.clear();
  waiting_.clear();
  plain_values_.clear();
}

void SeriesColumns::note_span(TimeRange span) {
  may_overlap_ = may_overlap_ || span.first <= latest_;
  latest_ = std::max(latest_, span.last);
}

void SeriesColumns::forget_rest() {
  origins_.resize(next_);
  line_.keep_first(own_pieces());
}

void SeriesColumns::remember(const char* column, TimeRange range, Chunk::Slice slice) {
  origins_.push_back({column, range, slice, line_.pieces()});
  has_new_times_ = true;
}

std::span<const Millis> SeriesColumns::times() {
  if (!line_.is_drawn(own_pieces())) {
    forget_rest();                        // Drawing writes over the start of it.
    samples_.make_room(1 + kSpareWords);  // The line may end with a stale marker that has been dropped.
    line_.draw(samples_.times());
  }
  return samples_.span().times;
}

std::optional<BrokenLine> SeriesColumns::line() const {
  return is_on_line() ? std::optional(line_.line(size())) : std::nullopt;
}

void SeriesColumns::add(const Chunk& chunk, TimeRange range, std::atomic<bool>& is_damaged) {
  const TimeRange wanted = chunk.span.clipped(range);
  if (next_ == origins_.size() || origins_[next_].column != chunk.times.data() ||
      origins_[next_].range != wanted) {
    forget_rest();
    std::optional<Chunk::Slice> slice = is_on_line() ? line_.add(chunk, wanted) : std::nullopt;
    if (!slice) {
      times();
      slice = chunk.decode_times(wanted, samples_);
    }
    if (!slice) {
      edit();
      is_damaged = true;
      return;
    }
    remember(chunk.times.data(), wanted, *slice);
  }
  const Chunk::Slice slice = origins_[next_++].slice;
  if (slice.size() == 0) return;
  note_span(wanted);
  // Field by field: a copy would load in wide pieces what was just stored in narrow ones, and stall.
  Waiting& run = waiting_.emplace_back();
  run.first = size();
  run.slice = slice;
  run.count = chunk.count;
  run.values = {chunk.values.data(), chunk.values.size()};
  run.is_damaged = &is_damaged;
  samples_.make_room(chunk.count + kSpareWords);
  samples_.resize(size() + slice.size());
  never_falls_ = never_falls_ && chunk.never_falls;
}

void SeriesColumns::add(SampleSpan samples) {
  if (samples.empty()) return;
  const std::size_t at = size();
  // The origin's own times are there even if the line is not drawn.
  if (next_ == origins_.size() || origins_[next_].column != nullptr ||
      origins_[next_].slice.to != samples.size() ||
      !std::equal(samples.times.begin(), samples.times.end(), samples_.times() + at)) {
    forget_rest();
    if (!is_on_line() || !line_.add(samples.times)) times();
    samples_.make_room(samples.size());
    std::ranges::copy(samples.times, samples_.times() + at);
    remember(nullptr, {}, {0, samples.size()});
  }
  ++next_;
  note_span({samples.times.front(), samples.times.back()});
  samples_.resize(at + samples.size());
  waiting_.push_back({at, {plain_values_.size(), plain_values_.size() + samples.size()}});
  append(plain_values_, samples.values);
  never_falls_ = never_falls_ && std::ranges::is_sorted(samples.values);
}

// In order, since decoding a chunk may write past its end.
template <typename DecodeChunk>
SampleSpan SeriesColumns::decode_each(DecodeChunk decode_chunk) {
  bool never_falls = never_falls_ && !is_edited_;
  for (const Waiting& run : waiting_) {
    double* const out = samples_.values() + run.first;
    if (&run != &waiting_.back()) prefetch_bytes((&run)[1].values);
    if (run.is_plain()) {
      std::copy_n(&plain_values_[run.slice.from], run.slice.size(), out);
    } else if (!decode_chunk(run, out)) {
      *run.is_damaged = true;
    }
    never_falls = never_falls && (run.first == 0 || out[-1] <= out[0]);
  }
  return {samples_.span().times, samples_.span().values, never_falls};
}

SampleSpan SeriesColumns::decode() {
  const SampleSpan samples =
      decode_each([](const Waiting& run, double* out) { return run.chunk().decode_values(run.slice, out); });
  waiting_.clear();
  never_falls_ = samples.never_falls;
  return samples;
}

SampleSpan SeriesColumns::decode_at(const std::uint32_t* indices) {
  return decode_each([&](const Waiting& run, double* out) {
    while (*indices < run.first) ++indices;
    return run.chunk().decode_values_at(run.slice, run.first, indices, out);
  });
}

SampleBuffer& SeriesColumns::edit() {
  decode();
  forget_rest();
  times();
  is_edited_ = true;
  return samples_;
}

bool SeriesColumns::finish_series(bool drops_stale_markers) {
  const bool has_same_origins = !has_new_times_ && next_ == origins_.size();
  forget_rest();
  if (drops_stale_markers && size() > 0) {
    // A series that has ended has just one, whose loss moves no time.
    if (is_stale(decode().values.back())) samples_.resize(size() - 1);
    if (count_stale_markers(samples_.span().values) > 0) drop_stale_markers(edit());
  }
  const bool has_same_size = std::exchange(last_size_, size()) == size();
  const std::span<const Millis> edited = is_edited_ ? times() : std::span<const Millis>();
  const bool has_same_edits = std::ranges::equal(edited, edited_times_);
  if (!has_same_edits) edited_times_.assign(edited.begin(), edited.end());
  return has_same_size && has_same_edits && (is_edited_ || has_same_origins);
}

}  // namespace sketchcar
