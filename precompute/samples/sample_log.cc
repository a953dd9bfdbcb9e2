#include "precompute/samples/sample_log.h"

#include <algorithm>
#include <bit>

namespace sketchcar {
namespace {

bool has_room(const Chunk& chunk) { return chunk.size() < Chunk::kMaxSamples; }

SampleLog::Merged merge_runs(SampleSpan held, SampleSpan given, SampleLog::OnConflict on_conflict,
                             SampleBuffer& out) {
  SampleLog::Merged merged;
  if (held.empty()) {
    out.append(given);
    return {.added = given.size(), .changed = {given.times.front(), given.times.back()}};
  }
  std::size_t at = 0;
  for (std::size_t i = 0; i < given.size(); ++i) {
    Sample sample = given[i];
    while (at < held.size() && held.times[at] < sample.time) out.push_back(held[at++]);
    if (at == held.size() || held.times[at] != sample.time) {
      ++merged.added;
      merged.changed.extend_to(sample.time);
    } else if (const double old = held.values[at++];
               std::bit_cast<std::uint64_t>(old) != std::bit_cast<std::uint64_t>(sample.value)) {
      ++merged.conflicts;
      if (on_conflict == SampleLog::OnConflict::kReplace) {
        merged.changed.extend_to(sample.time);
      } else {
        sample.value = old;
      }
    }
    out.push_back(sample);
  }
  out.append(held.slice(at, held.size() - at));
  return merged;
}

}  // namespace

std::size_t SampleLog::memory_bytes() const {
  return head_capacity_ * sizeof(Sample) + chunks_.capacity() * sizeof(Chunk) + chunk_bytes_;
}

Millis SampleLog::typical_interval() const {
  const Millis in_head = head_size_ > 1 ? (head_[head_size_ - 1].time - head_[0].time) / (head_size_ - 1) : 0;
  if (chunks_.empty() || chunks_.back().size() < 2) return in_head;
  const Millis in_chunk = chunks_.back().span().length() / static_cast<Millis>(chunks_.back().size() - 1);
  // Either may span an outage, or samples that were freed.
  return head_size_ >= kKeptInHead ? std::min(in_head, in_chunk) : in_chunk;
}

std::ptrdiff_t SampleLog::make_room() {
  const std::size_t before = memory_bytes();
  if (head_capacity_ == kMaxHead) {
    compress_head(kKeptInHead);
  } else {
    head_capacity_ = head_capacity_ == 0 ? kFirstHead : kMaxHead;
    auto larger = std::make_unique<Sample[]>(head_capacity_);
    std::copy_n(head_.get(), head_size_, larger.get());
    head_ = std::move(larger);
  }
  return static_cast<std::ptrdiff_t>(memory_bytes() - before);
}

void SampleLog::compress_head(std::uint16_t kept) {
  thread_local SampleBuffer samples;
  samples.clear();
  const std::size_t from = first_chunk_to_join(head_size_ - kept);
  for (const Chunk& chunk : chunks().subspan(from)) chunk.decode(kAllTime, samples);
  for (const Sample& sample : head().first(head_size_ - kept)) samples.push_back(sample);
  std::ranges::copy(head().last(kept), head_.get());
  head_size_ = kept;
  replace_chunks(from, chunks_.size(), samples.span());
}

// Short chunks wait until they make one four times as long, so a sample is encoded only a few times.
std::size_t SampleLog::first_chunk_to_join(std::size_t added) const {
  constexpr std::size_t kShortest = kMaxHead - kKeptInHead;
  std::size_t from = chunks_.size();
  if (from > 0 && chunks_[from - 1].size() < kShortest) added += chunks_[--from].size();
  for (const std::size_t length : {4 * kShortest, Chunk::kMaxSamples}) {
    std::size_t at = from;
    while (at > 0 && added < length && chunks_[at - 1].size() < length) added += chunks_[--at].size();
    if (added < length) break;
    from = at;
  }
  return from;
}

void SampleLog::seal() {
  if (head_size_ > 0) compress_head(0);
  head_.reset();
  head_capacity_ = 0;
}

std::size_t SampleLog::first_chunk_reaching(Millis time) const {
  // Most reads are of the newest samples.
  if (chunks_.empty() || chunks_.back().span().last < time) return chunks_.size();
  if (chunks_.back().span().first <= time) return chunks_.size() - 1;
  const auto found =
      std::ranges::partition_point(chunks_, [time](const Chunk& chunk) { return chunk.span().last < time; });
  return static_cast<std::size_t>(found - chunks_.begin());
}

Millis SampleLog::run_start_at(Millis time) const {
  if (head_size_ > 0 && head_[0].time <= time) return head_[0].time;
  const std::size_t index = first_chunk_reaching(time);
  if (index < chunks_.size() && chunks_[index].span().first <= time) return chunks_[index].span().first;
  return index > 0 ? chunks_[index - 1].span().last : time;
}

void SampleLog::prefetch_from(Millis time) const {
  if (const std::size_t index = first_chunk_reaching(time); index < chunks_.size()) {
    chunks_[index].prefetch_from(time);
    if (index + 1 < chunks_.size()) return;
  }
  prefetch_bytes(head_.get(), head_size_ * sizeof(Sample));
}

void SampleLog::replace_with_neighbours(std::size_t from, std::size_t to, SampleSpan samples) {
  thread_local SampleBuffer joined;
  joined.clear();
  if (from > 0 && has_room(chunks_[from - 1])) chunks_[--from].decode(kAllTime, joined);
  joined.append(samples);
  if (to < chunks_.size() && has_room(chunks_[to])) chunks_[to++].decode(kAllTime, joined);
  replace_chunks(from, to, joined.span());
}

void SampleLog::replace_chunks(std::size_t from, std::size_t to, SampleSpan samples) {
  thread_local std::vector<Chunk> encoded;
  // The short chunk goes where more samples are likely to come: after the newest, or before older ones.
  const std::size_t remainder = samples.size() % Chunk::kMaxSamples;
  std::size_t size = to < chunks_.size() && remainder > 0 ? remainder : Chunk::kMaxSamples;
  encoded.clear();
  for (std::size_t at = 0; at < samples.size(); at += size, size = Chunk::kMaxSamples) {
    encoded.push_back(Chunk::encode(samples.slice(at, std::min(size, samples.size() - at))));
    chunk_bytes_ += encoded.back().memory_bytes();
  }

  for (std::size_t i = from; i < to; ++i) chunk_bytes_ -= chunks_[i].memory_bytes();
  chunks_.erase(chunks_.begin() + from, chunks_.begin() + to);
  if (const std::size_t needed = chunks_.size() + encoded.size(); needed > chunks_.capacity()) {
    // Backfill brings its samples all at once. The stream adds a few short chunks before it joins them.
    chunks_.reserve(needed + (samples.size() > Chunk::kMaxSamples ? 0 : 2 + needed / 8));
  }
  chunks_.insert(chunks_.begin() + from, std::move_iterator(encoded.begin()),
                 std::move_iterator(encoded.end()));
}

SampleLog::Merged SampleLog::merge(SampleSpan samples, OnConflict on_conflict) {
  if (samples.empty()) return {};
  const TimeRange range{samples.times.front(), samples.times.back()};
  // A head is for a series that the stream appends to. Backfill alone would leave it nearly empty.
  if (range.first > newest_ && samples.size() <= head_capacity_) {
    for (std::size_t i = 0; i < samples.size(); ++i) append(samples[i]);
    return {.added = samples.size(), .changed = range};
  }

  thread_local SampleBuffer held;
  thread_local SampleBuffer result;
  held.clear();
  result.clear();
  const std::size_t from = first_chunk_reaching(range.first);
  std::size_t to = from;
  for (; to < chunks_.size() && chunks_[to].span().first <= range.last; ++to) {
    chunks_[to].decode(kAllTime, held);
  }
  const bool reaches_head = head_size_ > 0 && head_[0].time <= range.last;
  if (reaches_head) {
    for (const Sample& sample : head()) held.push_back(sample);
  }

  const Merged merged = merge_runs(held.span(), samples, on_conflict, result);
  if (merged.changed.empty()) return merged;
  knows_newest_value_ &= range.last < newest_;
  newest_ = std::max(newest_, range.last);
  if (reaches_head) head_size_ = 0;
  if (reaches_head && from == to && result.size() <= head_capacity_) {
    for (std::size_t i = 0; i < result.size(); ++i) head_[head_size_++] = result.span()[i];
  } else {
    replace_with_neighbours(from, to, result.span());
  }
  return merged;
}

bool SampleLog::read(TimeRange range, SampleBuffer& out) const {
  bool may_be_stale = false;
  if (range.first > newest_) return false;
  if (head_size_ == 0 || range.first < head_[0].time) {
    for (std::size_t i = first_chunk_reaching(range.first);
         i < chunks_.size() && chunks_[i].span().first <= range.last; ++i) {
      if (i + 1 < chunks_.size() && chunks_[i].span().last < range.last)
        chunks_[i + 1].prefetch_from(range.first);
      chunks_[i].decode(range, out);
      may_be_stale |= chunks_[i].has_stale_marker();
    }
  }
  std::size_t size = out.size();
  out.resize(size + head_size_);
  for (const Sample& sample : head()) {
    if (sample.time > range.last) break;
    out.times()[size] = sample.time;
    out.values()[size] = sample.value;
    size += sample.time >= range.first ? 1 : 0;
    may_be_stale |= is_stale(sample.value);
  }
  out.resize(size);
  return may_be_stale;
}

void SampleLog::retain(const TimeSet& keep) {
  knows_newest_value_ &= keep.overlaps({newest_, newest_});
  std::erase_if(chunks_, [&](const Chunk& chunk) {
    if (keep.overlaps(chunk.span())) return false;
    chunk_bytes_ -= chunk.memory_bytes();
    return true;
  });
  for (std::size_t i = chunks_.size(); i > 0; --i) cut_chunk(i - 1, keep);
  if (chunks_.capacity() > 4 * chunks_.size()) chunks_.shrink_to_fit();
  if (head_size_ > 0 && !keep.overlaps({head_[0].time, head_[head_size_ - 1].time})) {
    head_size_ = 0;
    seal();
  }
}

// A full chunk can span hours, and would outstay a short retention by as much.
void SampleLog::cut_chunk(std::size_t index, const TimeSet& keep) {
  constexpr std::size_t kWorthFreeing = Chunk::kMaxSamples / 4;
  const Chunk& chunk = chunks_[index];
  if (chunk.size() < kWorthFreeing || keep.contains(chunk.span())) return;
  thread_local SampleBuffer kept;
  kept.clear();
  const TimeSet wanted = keep.clipped(chunk.span());
  for (const TimeRange range : wanted.ranges()) chunk.decode(range, kept);
  if (kept.size() + kWorthFreeing <= chunk.size()) replace_chunks(index, index + 1, kept.span());
}

void SampleLog::erase(TimeRange range) {
  knows_newest_value_ &= !range.contains(newest_);
  const Sample* head_end = std::remove_if(head_.get(), head_.get() + head_size_,
                                          [range](const Sample& one) { return range.contains(one.time); });
  head_size_ = static_cast<std::uint16_t>(head_end - head_.get());

  SampleBuffer kept;
  const std::size_t from = first_chunk_reaching(range.first);
  std::size_t to = from;
  for (; to < chunks_.size() && chunks_[to].span().first <= range.last; ++to) {
    chunks_[to].decode({kStartOfTime, range.first - 1}, kept);
    chunks_[to].decode({range.last + 1, kEndOfTime}, kept);
  }
  if (from < to) replace_with_neighbours(from, to, kept.span());
}

void SampleLog::append_chunk(Chunk chunk) {
  newest_ = chunk.span().last;
  knows_newest_value_ = false;
  chunk_bytes_ += chunk.memory_bytes();
  chunks_.push_back(std::move(chunk));
}

void drop_stale_markers(SampleBuffer& samples) {
  std::size_t kept = 0;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    samples.times()[kept] = samples.times()[i];
    samples.values()[kept] = samples.values()[i];
    kept += is_stale(samples.values()[i]) ? 0 : 1;
  }
  samples.resize(kept);
}

}  // namespace sketchcar
