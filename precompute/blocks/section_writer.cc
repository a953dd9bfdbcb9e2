#include "precompute/blocks/section_writer.h"

#include <xxhash.h>

#include <algorithm>

#include "precompute/blocks/section_index.h"

namespace sketchcar {
namespace {

using section::ChunkEntry;

/// Fewer are quick to decode, and smaller than their summary.
constexpr std::size_t kLeastSummarised = 64;
constexpr std::size_t kIntervalsSampled = 63;

}  // namespace

SectionWriter::SectionWriter(BlockWriter& block) : block_(block) {
  block_.align_to(section::kAlignment);
  place_.offset = block_.size();
}

SectionWriter::KnownColumn SectionWriter::column_for(std::span<const Millis> times) {
  const XXH128_hash_t hash = XXH3_128bits(times.data(), times.size_bytes());
  const auto [known, is_new] = columns_by_hash_.try_emplace({hash.low64, hash.high64});
  if (!is_new) return known->second;
  std::string bytes;
  encode_times(times, bytes);
  known->second = {static_cast<std::uint32_t>(columns_.size()), XXH3_64bits(bytes.data(), bytes.size())};
  columns_.push_back({times.front(), times.back(), offset(), static_cast<std::uint32_t>(bytes.size()),
                      static_cast<std::uint32_t>(times.size())});
  block_.append(bytes);
  return known->second;
}

ChunkEntry SectionWriter::add_body(SampleSpan chunk, std::uint32_t column) {
  ChunkEntry entry{
      .column = column, .offset = static_cast<std::uint32_t>(data_.size()), .type = ChunkType::kFloat};
  if (chunk.size() >= kLeastSummarised && chunk.times.back() - chunk.times.front() < PaneLayout::kMaxLength) {
    entry.flags |= ChunkEntry::kHasSummary;
    section::summary_layout().pack({WindowSummary::of(chunk, kAllParts), are_plain(chunk.values)},
                                   chunk.times.front() - 1, data_);
  }
  if (std::ranges::any_of(chunk.values, [](double value) { return is_stale(value); }))
    entry.flags |= ChunkEntry::kHasStaleMarker;
  if (std::ranges::is_sorted(chunk.values)) entry.flags |= ChunkEntry::kNeverFalls;
  encode_values(chunk.values, data_);
  entry.bytes = static_cast<std::uint16_t>(data_.size() - entry.offset);
  return entry;
}

void SectionWriter::add_samples(const Labels& labels, SampleSpan samples) {
  if (samples.empty()) return;
  const Millis interval = usual_interval(samples.times);
  if (interval > 0 && intervals_.size() < kIntervalsSampled) intervals_.push_back(interval);
  place_.size.span.extend_to(samples.times.front());
  place_.size.span.extend_to(samples.times.back());

  entries_.clear();
  data_.clear();
  std::uint64_t checksums = 0;
  for (std::size_t at = 0; at < samples.size();) {
    const SampleSpan chunk = samples.slice(at, first_chunk_size(samples.times.subspan(at), interval));
    const KnownColumn column = column_for(chunk.times);
    checksums += column.checksum;
    entries_.push_back(add_body(chunk, column.number));
    at += chunk.size();
  }
  const std::size_t entry_bytes = entries_.size() * sizeof(ChunkEntry);
  for (ChunkEntry& entry : entries_) entry.offset += static_cast<std::uint32_t>(entry_bytes);
  data_.insert(0, reinterpret_cast<const char*>(entries_.data()), entry_bytes);
  add_series(labels, checksums, samples.size());
}

void SectionWriter::add_panes(const Labels& labels, PaneEncoder& panes) {
  const std::size_t count = panes.size();
  panes.finish(data_);
  if (count > 0) add_series(labels, 0, count);
}

void SectionWriter::add_series(const Labels& labels, std::uint64_t column_checksums, std::size_t samples) {
  block_.align_to(alignof(ChunkEntry));
  labels_.add(SeriesId::of(labels), labels);
  series_.push_back(
      {.offset = offset(),
       .bytes = static_cast<std::uint32_t>(data_.size()),
       .checksum = static_cast<std::uint32_t>(XXH3_64bits(data_.data(), data_.size()) + column_checksums),
       .chunks = static_cast<std::uint32_t>(entries_.size())});
  block_.append(data_);
  ++place_.size.series;
  place_.size.samples += samples;
  place_.size.longest = std::max(place_.size.longest, samples);
}

section::Location SectionWriter::finish() {
  block_.align_to(section::kAlignment);
  place_.index_offset = offset();
  const std::string index = SectionIndex::encode(labels_, std::move(series_), columns_);
  place_.index_checksum = XXH3_64bits(index.data(), index.size());
  block_.append(index);
  place_.size.bytes = offset();
  std::ranges::sort(intervals_);
  if (!intervals_.empty()) place_.interval = intervals_[intervals_.size() / 2];
  return place_;
}

}  // namespace sketchcar
