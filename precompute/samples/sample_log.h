#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "precompute/encoding/prefetch.h"
#include "precompute/samples/chunk.h"
#include "promql/model/time_set.h"

namespace sketchcar {

/// One series' samples: compressed chunks in time order, then a few of the newest as they came.
/// Threads: one owner at a time.
class SampleLog {
 public:
  enum class OnConflict { kKeepHeld, kReplace };

  struct Merged {
    std::size_t added = 0;
    std::size_t conflicts = 0;  ///< Samples for a time at which another value was held.
    TimeRange changed;
  };

  /// No sample is later than this.
  Millis newest() const { return newest_; }
  /// The sample at newest(), where that is known without touching more than this object.
  std::optional<Sample> newest_sample() const {
    return knows_newest_value_ ? std::optional(Sample{newest_, newest_value_}) : std::nullopt;
  }
  bool empty() const { return head_size_ == 0 && chunks_.empty(); }
  std::size_t memory_bytes() const;
  /// The mean spacing of recent samples, or 0 where there are too few to say.
  Millis typical_interval() const;

  // These two are safe without the owner's lock.
  void prefetch_for_append() const {
    if (const Sample* slot = newest_slot_.load(std::memory_order_relaxed)) __builtin_prefetch(slot + 1, 1);
  }
  void prefetch_newest() const {
    const Sample* slot = newest_slot_.load(std::memory_order_relaxed);
    if (slot != nullptr) prefetch_bytes(slot - (kKeptInHead - 1), kKeptInHead * sizeof(Sample));
  }

  void prefetch_directory() const { prefetch_bytes(chunks_.data(), chunks_.size() * sizeof(Chunk)); }
  /// Of the samples from `time` on, the first few.
  void prefetch_from(Millis time) const;

  /// Requires sample.time > newest(). Returns by how much memory_bytes() grew.
  std::ptrdiff_t append(Sample sample) {
    const std::ptrdiff_t growth = head_size_ == head_capacity_ ? make_room() : 0;
    newest_slot_.store(&head_[head_size_], std::memory_order_relaxed);
    head_[head_size_++] = sample;
    newest_ = sample.time;
    newest_value_ = sample.value;
    knows_newest_value_ = true;
    return growth;
  }
  /// Takes samples of any time. One that is already held changes nothing.
  Merged merge(SampleSpan samples, OnConflict on_conflict);

  /// Appends the samples in `range` to `out`. Returns false only if none of them is a stale marker.
  bool read(TimeRange range, SampleBuffer& out) const;

  /// A time from which a read is sure to include the last sample at or before `time`, if there is one.
  Millis run_start_at(Millis time) const;

  /// Frees what lies outside `keep`, but for less than a quarter of a full chunk in each chunk.
  void retain(const TimeSet& keep);
  /// Removes exactly the samples in `range`.
  void erase(TimeRange range);
  /// Compresses the newest samples too, for a series that has gone quiet.
  void seal();

  /// Together, in this order, these are the whole log.
  std::span<const Chunk> chunks() const { return chunks_; }
  std::span<const Sample> head() const { return {head_.get(), head_size_}; }
  /// Requires that it starts after newest(), and that head() is empty.
  void append_chunk(Chunk chunk);
  void reserve_chunks(std::size_t added) { chunks_.reserve(chunks_.size() + added); }

 private:
  static constexpr std::uint16_t kFirstHead = 8;
  static constexpr std::uint16_t kMaxHead = 36;
  /// A panel's newest point lies a scrape or two back, and should not take decoding a chunk to find.
  static constexpr std::uint16_t kKeptInHead = 4;

  std::ptrdiff_t make_room();
  void compress_head(std::uint16_t kept);
  std::size_t first_chunk_reaching(Millis time) const;
  /// The first of the newest chunks, which are to become one with `added` newer samples.
  std::size_t first_chunk_to_join(std::size_t added) const;
  /// Puts `samples` in place of chunks [from, to), and takes in neighbours that are not full.
  void replace_with_neighbours(std::size_t from, std::size_t to, SampleSpan samples);
  void replace_chunks(std::size_t from, std::size_t to, SampleSpan samples);
  void cut_chunk(std::size_t index, const TimeSet& keep);

  std::unique_ptr<Sample[]> head_;
  std::atomic<const Sample*> newest_slot_{nullptr};  // Only a hint: it may dangle.
  Millis newest_ = kStartOfTime;
  double newest_value_ = 0;
  std::uint16_t head_size_ = 0;
  std::uint16_t head_capacity_ = 0;
  bool knows_newest_value_ = false;
  std::vector<Chunk> chunks_;
  std::size_t chunk_bytes_ = 0;
};

/// Removes the stale markers from `samples`.
void drop_stale_markers(SampleBuffer& samples);

}  // namespace sketchcar
