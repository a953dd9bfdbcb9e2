#include "precompute/blocks/section.h"

#include <xxhash.h>

#include <algorithm>

#include "precompute/chunks/word_loops.h"
#include "precompute/panes/pane_run.h"

namespace sketchcar {
namespace {

using section::ChunkEntry;

constexpr std::size_t kPrefetchedSeries = 64;

// What follows a chunk is at least an index with one series.
static_assert(sizeof(section::Header) + sizeof(section::Series) >= kSpareBytes);

std::uint64_t checksum_of(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

std::size_t summary_bytes(const ChunkEntry& entry) {
  return (entry.flags & ChunkEntry::kHasSummary) != 0 ? section::summary_layout().record_bytes() : 0;
}

/// A column's two ends say how it is packed, and its words lie between them in order of time.
[[gnu::always_inline]] inline void prefetch_column(std::string_view bytes, TimeRange span, TimeRange wanted) {
  constexpr std::size_t kMargin = 32;
  if (bytes.empty()) return;
  const double bytes_per_time = static_cast<double>(bytes.size()) / static_cast<double>(span.length());
  const auto from = static_cast<std::size_t>(bytes_per_time * static_cast<double>(wanted.first - span.first));
  const auto size = static_cast<std::size_t>(bytes_per_time * static_cast<double>(wanted.length()));
  __builtin_prefetch(&bytes.front());
  prefetch_bytes(bytes.substr(std::min(from, bytes.size()), size + kMargin));
  __builtin_prefetch(&bytes.back());
}

bool are_panes_well_formed(std::string_view bytes, const PaneLayout& layout) {
  for (std::size_t level = 0; level < layout.levels(); ++level) {
    const std::optional<PaneRun> run = PaneRun::take(bytes, layout, level);
    if (!run || !run->is_well_formed()) return false;
  }
  return true;
}

}  // namespace

BlockSection::BlockSection(std::shared_ptr<const BlockFile> block, const section::Location& place,
                           std::shared_ptr<const PaneLayout> layout, Origin origin)
    : block_(std::move(block)), place_(place), layout_(std::move(layout)), origin_(origin) {
  size = place.size;
  const std::string_view file = block_ ? block_->bytes : std::string_view();
  is_damaged_ = place.offset > file.size() || size.bytes > file.size() - place.offset ||
                place.index_offset >= size.bytes ||
                (place.offset | place.index_offset) % section::kAlignment != 0;
  if (!is_damaged_) bytes_ = file.substr(place.offset, size.bytes);
}

bool BlockSection::is_index_intact() const {
  return !bytes_.empty() && checksum_of(bytes_.substr(place_.index_offset)) == place_.index_checksum;
}

void BlockSection::open() const {
  std::call_once(opening_, [this] {
    const auto index = is_index_intact()
                           ? SectionIndex::parse(bytes_.substr(place_.index_offset), place_.index_offset)
                           : std::nullopt;
    if (!index) {
      is_damaged_ = true;
      return;
    }
    const std::size_t words = origin_ == Origin::kFound ? index->size() / 64 + 1 : 0;
    opened_ = std::make_unique<Opened>(*index, std::vector<std::atomic<std::uint64_t>>(words));
  });
}

void BlockSection::with_index(absl::FunctionRef<void(const SeriesIndex&)> use) const {
  open();
  if (opened_) use(opened_->index);
}

void BlockSection::check_again() const {
  open();
  const auto is_whole = [this](const section::Series& series) { return is_intact(series); };
  if (!opened_ || !is_index_intact() || !std::ranges::all_of(opened_->index.series(), is_whole))
    is_damaged_ = true;
}

std::span<const ChunkEntry> BlockSection::entries_of(const section::Series& series) const {
  return {reinterpret_cast<const ChunkEntry*>(data_of(series).data()), series.chunks};
}

bool BlockSection::is_intact(const section::Series& series) const {
  const std::span<const section::TimeColumn> columns = opened_->index.columns();
  std::uint64_t checksum = checksum_of(data_of(series));
  for (const ChunkEntry& entry : entries_of(series)) {
    if (entry.column >= columns.size() || entry.type != ChunkType::kFloat ||
        std::uint64_t{entry.offset} + entry.bytes > series.bytes || entry.bytes < summary_bytes(entry)) {
      return false;
    }
    checksum += checksum_of(bytes_.substr(columns[entry.column].offset, columns[entry.column].bytes));
  }
  return static_cast<std::uint32_t>(checksum) == series.checksum &&
         (!layout_ || are_panes_well_formed(data_of(series), *layout_));
}

const section::Series* BlockSection::checked(std::uint32_t series) const {
  const section::Series& entry = opened_->index.series()[series];
  if (opened_->checked.empty()) return &entry;
  std::atomic<std::uint64_t>& word = opened_->checked[series / 64];
  const std::uint64_t bit = std::uint64_t{1} << (series % 64);
  if ((word.load(std::memory_order_relaxed) & bit) != 0) return &entry;
  if (!is_intact(entry)) {
    is_damaged_ = true;
    return nullptr;
  }
  word.fetch_or(bit, std::memory_order_relaxed);
  return &entry;
}

std::size_t BlockSection::likely_chunk(const section::Series& series, Millis time) const {
  if (series.chunks == 0 || time <= size.span.first) return 0;
  if (time >= size.span.last) return series.chunks - 1;
  const auto from_first = [this](Millis at) {
    return static_cast<double>(at) - static_cast<double>(size.span.first);
  };
  return std::min<std::size_t>(
      static_cast<std::size_t>(from_first(time) / from_first(size.span.last) * series.chunks),
      series.chunks - 1);
}

template <typename Visitor>
void BlockSection::for_each_chunk(std::uint32_t series, TimeRange range, Visitor visit) const {
  const section::Series* const found = checked(series);
  if (found == nullptr) return;
  const std::span<const section::TimeColumn> columns = opened_->index.columns();
  const std::span<const ChunkEntry> entries = entries_of(*found);
  auto entry = entries.begin() + static_cast<std::ptrdiff_t>(likely_chunk(*found, range.first));
  const auto ends_before = [&](const ChunkEntry& one) { return columns[one.column].last < range.first; };
  if (entry != entries.end() && ends_before(*entry)) {
    ++entry;
    if (entry != entries.end() && ends_before(*entry))
      entry = std::partition_point(entry, entries.end(), ends_before);
  } else if (entry != entries.begin() && !ends_before(entry[-1])) {
    entry = std::partition_point(entries.begin(), entry - 1, ends_before);
  }
  for (; entry != entries.end() && columns[entry->column].first <= range.last; ++entry) {
    const section::TimeColumn& column = columns[entry->column];
    const std::size_t skipped = summary_bytes(*entry);
    const Chunk chunk{.span = {column.first, column.last},
                      .count = column.count,
                      .times = {bytes_.data() + column.offset, column.bytes},
                      .values = {data_of(*found).data() + entry->offset + skipped, entry->bytes - skipped},
                      .never_falls = (entry->flags & ChunkEntry::kNeverFalls) != 0};
    if (!visit(chunk, *entry)) return;
  }
}

void BlockSection::prefetch_entries(std::span<const std::uint32_t> series, Millis time) const {
  const std::span<const section::Series> all = opened_->index.series();
  const std::span<const section::TimeColumn> columns = opened_->index.columns();
  std::array<const ChunkEntry*, kPrefetchedSeries> likely;
  std::size_t count = 0;
  // The second pass needs what the first has asked for.
  for (const std::uint32_t one : series.first(std::min(series.size(), likely.size()))) {
    if (all[one].chunks == 0) continue;
    likely[count] = entries_of(all[one]).data() + likely_chunk(all[one], time);
    __builtin_prefetch(likely[count++]);
  }
  for (const ChunkEntry* entry : std::span(likely).first(count)) {
    if (entry->column < columns.size()) __builtin_prefetch(&columns[entry->column]);
  }
}

void BlockSection::find_times_keys(std::span<const std::uint32_t> series, TimeRange range,
                                   std::uint32_t* keys) const {
  if (layout_) return;
  for (std::size_t i = 0; i < series.size(); ++i) {
    if (i % kPrefetchedSeries == 0) prefetch_entries(series.subspan(i), range.first);
    keys[i] = kNoSamples;
    for_each_chunk(series[i], range, [&](const Chunk&, const ChunkEntry& entry) {
      keys[i] = entry.column;
      return false;
    });
  }
}

void BlockSection::prefetch(std::span<const std::uint32_t> series, TimeRange range, Reading of) const {
  prefetch_entries(series, range.first);
  const char* last_times = nullptr;
  for (const std::uint32_t one : series) {
    // Loads for any more would be forgotten before they were needed.
    int left = of == Reading::kSamples ? 1 : 4;
    for_each_chunk(one, range, [&](const Chunk& chunk, const ChunkEntry& entry) {
      const TimeRange wanted = chunk.span.clipped(range);
      if (of == Reading::kSummaries && wanted == chunk.span && summary_bytes(entry) > 0) {
        prefetch_bytes({chunk.values.data() - summary_bytes(entry), summary_bytes(entry)});
      } else {
        prefetch_column(chunk.values, chunk.span, wanted);
        if (std::exchange(last_times, chunk.times.data()) != chunk.times.data())
          prefetch_column(chunk.times, chunk.span, wanted);
      }
      return --left > 0;
    });
  }
}

void BlockSection::decode(const Chunk& chunk, TimeRange range, SampleBuffer& out) const {
  if (!chunk.decode(range, out)) is_damaged_ = true;
}

bool BlockSection::read(std::uint32_t series, TimeRange range, SampleBuffer& out) const {
  bool may_be_stale = false;
  for_each_chunk(series, range, [&](const Chunk& chunk, const ChunkEntry& entry) {
    decode(chunk, range, out);
    may_be_stale |= (entry.flags & ChunkEntry::kHasStaleMarker) != 0;
    return true;
  });
  return may_be_stale;
}

bool BlockSection::read_sharing(std::uint32_t series, TimeRange range, SeriesColumns& out) const {
  bool may_be_stale = false;
  for_each_chunk(series, range, [&](const Chunk& chunk, const ChunkEntry& entry) {
    out.add(chunk, range, is_damaged_);
    may_be_stale |= (entry.flags & ChunkEntry::kHasStaleMarker) != 0;
    return true;
  });
  return may_be_stale;
}

bool BlockSection::has_sample(std::uint32_t series, TimeRange range) const {
  bool has_one = false;
  for_each_chunk(series, range, [&](const Chunk& chunk, const ChunkEntry&) {
    has_one = range.contains(chunk.span.first) || range.contains(chunk.span.last);
    if (has_one) return false;
    thread_local SampleBuffer samples;
    samples.clear();
    decode(chunk, range, samples);
    has_one = samples.size() > 0;
    return false;
  });
  return has_one;
}

void BlockSection::summarise(std::uint32_t series, TimeRange range, SummaryParts parts,
                             WindowSummary& summary, SampleBuffer& scratch) const {
  Pane pane;
  for_each_chunk(series, range, [&](const Chunk& chunk, const ChunkEntry& entry) {
    if (summary_bytes(entry) > 0 && chunk.span.clipped(range) == chunk.span) {
      section::summary_layout().unpack(chunk.values.data() - summary_bytes(entry), chunk.span.first - 1,
                                       pane);
      summary.append(pane.summary, parts);
      return true;
    }
    scratch.clear();
    decode(chunk, range, scratch);
    summary.append(WindowSummary::of(scratch.span(), parts), parts);
    return true;
  });
}

std::string_view BlockSection::panes(std::uint32_t series) const {
  const section::Series* const found = layout_ ? checked(series) : nullptr;
  return found != nullptr ? data_of(*found) : std::string_view();
}

}  // namespace sketchcar
