#include "precompute/blocks/section_index.h"

#include <algorithm>
#include <numeric>

namespace sketchcar {
namespace {

template <typename Items>
void append_array(const Items& items, std::string& out) {
  out.append(reinterpret_cast<const char*>(std::data(items)), std::size(items) * sizeof(*std::data(items)));
}

template <typename T>
bool take_array(std::string_view& bytes, std::size_t count, std::span<const T>& items) {
  if (count > bytes.size() / sizeof(T)) return false;
  items = {reinterpret_cast<const T*>(bytes.data()), count};
  bytes.remove_prefix(items.size_bytes());
  return true;
}

template <typename Key>
std::vector<std::uint32_t> numbers_in_order(std::size_t count, Key key) {
  std::vector<std::uint32_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  std::ranges::sort(numbers, {}, key);
  return numbers;
}

std::uint32_t narrow(std::size_t size) { return static_cast<std::uint32_t>(size); }
bool fits(std::uint64_t offset, std::uint64_t bytes, std::size_t room) {
  return offset <= room && bytes <= room - offset;
}

}  // namespace

std::string SectionIndex::encode(const IndexBuilder& labels, std::vector<section::Series> series,
                                 std::span<const section::TimeColumn> columns) {
  std::string text;
  std::vector<section::Pair> pairs;
  std::vector<std::uint32_t> pair_series;
  std::vector<std::uint32_t> renumbered(labels.pair_count());
  std::string_view name;
  std::uint32_t name_offset = 0;
  for (const std::uint32_t pair :
       numbers_in_order(labels.pair_count(), [&](std::uint32_t one) { return labels.label(one); })) {
    const Label label = labels.label(pair);
    if (label.name != name) {
      name_offset = narrow(text.size());
      text.append(name = label.name);
    }
    renumbered[pair] = narrow(pairs.size());
    pairs.push_back({name_offset, narrow(name.size()), narrow(text.size()), narrow(label.value.size()),
                     narrow(pair_series.size())});
    text.append(label.value);
    std::ranges::copy(labels.series_with(pair), std::back_inserter(pair_series));
  }
  pairs.push_back({.series_start = narrow(pair_series.size())});

  std::vector<std::uint32_t> series_pairs;
  series_pairs.reserve(pair_series.size());
  for (std::uint32_t number = 0; number < series.size(); ++number) {
    for (const std::uint32_t pair : labels.pairs_of(number)) series_pairs.push_back(renumbered[pair]);
    series[number].id = labels.id(number);
    series[number].labels_end = narrow(series_pairs.size());
  }

  const section::Header header{narrow(series.size()), narrow(columns.size()), narrow(series_pairs.size()),
                               narrow(labels.pair_count()), text.size()};
  std::string out;
  out.reserve(sizeof header + series.size() * (sizeof(section::Series) + 4) + columns.size_bytes() +
              series_pairs.size() * 8 + pairs.size() * sizeof(section::Pair) + text.size());
  append_array(std::span(&header, 1), out);
  append_array(series, out);
  append_array(columns, out);
  append_array(numbers_in_order(series.size(), [&](std::uint32_t one) { return labels.id(one); }), out);
  append_array(series_pairs, out);
  append_array(pair_series, out);
  append_array(pairs, out);
  return std::move(out.append(text));
}

std::optional<SectionIndex> SectionIndex::parse(std::string_view bytes, std::size_t data_bytes) {
  std::span<const section::Header> headers;
  if (!take_array(bytes, 1, headers)) return std::nullopt;
  const section::Header& header = headers.front();
  SectionIndex index;
  const bool is_whole =
      take_array(bytes, header.series, index.series_) && take_array(bytes, header.columns, index.columns_) &&
      take_array(bytes, header.series, index.by_id_) &&
      take_array(bytes, header.labels, index.series_pairs_) &&
      take_array(bytes, header.labels, index.pair_series_) &&
      take_array(bytes, header.pairs + std::size_t{1}, index.pairs_) && bytes.size() == header.text_bytes;
  index.text_ = bytes;
  return is_whole && index.is_well_formed(data_bytes) ? std::optional(index) : std::nullopt;
}

bool SectionIndex::is_well_formed(std::size_t data_bytes) const {
  const auto are_below = [](Numbers numbers, std::size_t limit) {
    return std::ranges::all_of(numbers, [limit](std::uint32_t number) { return number < limit; });
  };
  const auto is_series = [&](const section::Series& one) {
    return fits(one.offset, one.bytes, data_bytes) && one.offset % alignof(section::ChunkEntry) == 0 &&
           one.chunks <= one.bytes / sizeof(section::ChunkEntry) && one.labels_end <= series_pairs_.size();
  };
  const auto is_column = [&](const section::TimeColumn& one) {
    return fits(one.offset, one.bytes, data_bytes) && one.count >= 1 && one.count <= Chunk::kMaxSamples &&
           kStartOfTime <= one.first && one.first <= one.last && one.last <= kEndOfTime;
  };
  const auto is_pair = [&](const section::Pair& one) {
    return fits(one.name_offset, one.name_bytes, text_.size()) &&
           fits(one.value_offset, one.value_bytes, text_.size()) && one.series_start <= pair_series_.size();
  };
  return std::ranges::all_of(series_, is_series) &&
         std::ranges::is_sorted(series_, {}, &section::Series::labels_end) &&
         std::ranges::all_of(columns_, is_column) && std::ranges::all_of(pairs_, is_pair) &&
         std::ranges::is_sorted(pairs_, {}, &section::Pair::series_start) && are_below(by_id_, size()) &&
         are_below(pair_series_, size()) && are_below(series_pairs_, pair_count());
}

std::optional<std::uint32_t> SectionIndex::find(SeriesId id) const {
  const auto found =
      std::ranges::lower_bound(by_id_, id, {}, [this](std::uint32_t one) { return series_[one].id; });
  return found != by_id_.end() && series_[*found].id == id ? std::optional(*found) : std::nullopt;
}

SeriesIndex::Numbers SectionIndex::pairs_of(std::uint32_t series) const {
  const std::uint32_t start = series > 0 ? series_[series - 1].labels_end : 0;
  return series_pairs_.subspan(start, series_[series].labels_end - start);
}

SeriesIndex::Numbers SectionIndex::series_with(std::uint32_t pair) const {
  return pair_series_.subspan(pairs_[pair].series_start,
                              pairs_[pair + 1].series_start - pairs_[pair].series_start);
}

template <typename Predicate>
std::uint32_t SectionIndex::skip_pairs(std::uint32_t from, Predicate is_before) const {
  const auto found =
      std::partition_point(pairs_.begin() + from, pairs_.end() - 1,
                           [&](const section::Pair& pair) { return is_before(label_of(pair)); });
  return static_cast<std::uint32_t>(found - pairs_.begin());
}

std::optional<std::uint32_t> SectionIndex::find_pair(Label label) const {
  const std::uint32_t pair = skip_pairs(0, [label](Label other) { return other < label; });
  return pair < pair_count() && this->label(pair) == label ? std::optional(pair) : std::nullopt;
}

std::vector<std::string_view> SectionIndex::names() const {
  std::vector<std::string_view> found;
  for (std::uint32_t pair = 0; pair < pair_count();) {
    const std::string_view name = found.emplace_back(label(pair).name);
    pair = skip_pairs(pair + 1, [name](Label other) { return other.name.data() == name.data(); });
  }
  return found;
}

void SectionIndex::for_each_pair(std::string_view name, absl::FunctionRef<void(std::uint32_t)> visit) const {
  const std::uint32_t first = skip_pairs(0, [name](Label other) { return other.name < name; });
  const std::uint32_t end = skip_pairs(first, [name](Label other) { return other.name == name; });
  for (std::uint32_t pair = first; pair < end; ++pair) visit(pair);
}

}  // namespace sketchcar
