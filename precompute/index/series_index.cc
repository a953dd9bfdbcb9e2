#include "precompute/index/series_index.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>
#include <xxhash.h>

#include <algorithm>
#include <numeric>

namespace sketchcar {
namespace {

using Numbers = SeriesIndex::Numbers;
constexpr std::uint32_t kNoPair = UINT32_MAX;

/// Whether it is quicker to look at the labels of so many series than to go through the values of a label.
bool are_few(const SeriesIndex& index, std::size_t series) { return series * 16 < index.size(); }

std::uint32_t pair_named(const SeriesIndex& index, std::uint32_t series, std::string_view name) {
  for (const std::uint32_t pair : index.pairs_of(series)) {
    if (index.label(pair).name == name) return pair;
  }
  return kNoPair;
}

/// The series of each value, for a matcher that accepts only listed values of a label that is there. Nothing
/// where merging those would take longer than filtering.
std::optional<std::vector<Numbers>> listed_series(const SeriesIndex& index, const Matcher& matcher) {
  const std::vector<std::string>* values = matcher.accepted_values();
  if (values == nullptr || matcher.matches("")) return std::nullopt;
  std::vector<Numbers> lists;
  std::size_t size = 0;
  for (const std::string& value : *values) {
    const std::optional<std::uint32_t> pair = index.find_pair({matcher.name(), value});
    if (!pair) continue;
    size += lists.emplace_back(index.series_with(*pair)).size();
    if (lists.size() > 1 && !are_few(index, size)) return std::nullopt;
  }
  return lists;
}

std::size_t total_size(const std::vector<Numbers>& lists) {
  std::size_t size = 0;
  for (const Numbers list : lists) size += list.size();
  return size;
}

void filter(const SeriesIndex& index, const Matcher& matcher, std::vector<std::uint32_t>& chosen) {
  const bool matches_missing = matcher.matches("");
  if (are_few(index, chosen.size())) {
    std::erase_if(chosen, [&](std::uint32_t series) {
      const std::uint32_t pair = pair_named(index, series, matcher.name());
      return !(pair == kNoPair ? matches_missing : matcher.matches(index.label(pair).value));
    });
    return;
  }
  std::vector<std::uint8_t> differs(index.size());
  index.for_each_pair(matcher.name(), [&](std::uint32_t pair) {
    if (matcher.matches(index.label(pair).value) == matches_missing) return;
    for (const std::uint32_t series : index.series_with(pair)) differs[series] = 1;
  });
  std::erase_if(chosen, [&](std::uint32_t series) { return (differs[series] != 0) == matches_missing; });
}

/// The pair of each of `series` for one label.
std::vector<std::uint32_t> column_of(const SeriesIndex& index, Numbers series, std::string_view name) {
  std::vector<std::uint32_t> column(series.size());
  if (are_few(index, series.size())) {
    std::ranges::transform(series, column.begin(),
                           [&](std::uint32_t one) { return pair_named(index, one, name); });
    return column;
  }
  std::vector<std::uint32_t> of_all(index.size(), kNoPair);
  index.for_each_pair(name, [&](std::uint32_t pair) {
    for (const std::uint32_t one : index.series_with(pair)) of_all[one] = pair;
  });
  std::ranges::transform(series, column.begin(), [&](std::uint32_t one) { return of_all[one]; });
  return column;
}

}  // namespace

SeriesId SeriesId::of(const Labels& labels) {
  const XXH128_hash_t hash = XXH3_128bits(labels.others().data(), labels.others().size());
  return {hash.low64, hash.high64};
}

Labels SeriesIndex::labels(std::string_view metric, std::uint32_t series) const {
  absl::InlinedVector<Label, 24> all{{kNameLabel, metric}};
  for (const std::uint32_t pair : pairs_of(series)) all.push_back(label(pair));
  return Labels(all);
}

std::vector<std::uint32_t> SeriesIndex::select(const Selector& selector) const {
  const Matcher* narrowest = nullptr;
  std::vector<Numbers> lists;
  for (const Matcher& matcher : selector.matchers) {
    auto listed = matcher.name() != kNameLabel ? listed_series(*this, matcher) : std::nullopt;
    if (!listed || (narrowest != nullptr && total_size(*listed) >= total_size(lists))) continue;
    narrowest = &matcher;
    lists = *std::move(listed);
  }
  std::vector<std::uint32_t> chosen;
  if (narrowest != nullptr) {
    for (const Numbers list : lists) chosen.insert(chosen.end(), list.begin(), list.end());
    if (lists.size() > 1) std::ranges::sort(chosen);
  } else {
    chosen.resize(size());
    std::iota(chosen.begin(), chosen.end(), 0);
  }
  for (const Matcher& matcher : selector.matchers) {
    if (&matcher != narrowest && matcher.name() != kNameLabel && !chosen.empty())
      filter(*this, matcher, chosen);
  }
  return chosen;
}

// Each label splits the groups so far. The cost stays that of the labels that the series have, however many
// the grouping lists or other series have.
std::vector<std::uint32_t> SeriesIndex::number_groups(Numbers series, const Grouping& grouping) const {
  constexpr std::size_t kMostColumns = 8;
  std::vector<std::uint32_t> groups(series.size());
  absl::flat_hash_map<std::uint64_t, std::uint32_t> splits;
  const auto split = [&splits](std::uint32_t group, std::uint32_t pair) {
    const auto next = static_cast<std::uint32_t>(splits.size() + 1);
    return splits.try_emplace(std::uint64_t{group} << 32 | pair, next).first->second;
  };
  const auto is_kept = [&](std::string_view name) {
    return (std::ranges::find(grouping.labels, name) != grouping.labels.end()) != grouping.without;
  };
  std::vector<std::string_view> kept = names();
  std::erase_if(kept, std::not_fn(is_kept));
  if (kept.size() > kMostColumns) {
    std::ranges::sort(kept);
    for (std::size_t i = 0; i < series.size(); ++i) {
      for (const std::uint32_t pair : pairs_of(series[i])) {
        if (std::ranges::binary_search(kept, label(pair).name)) groups[i] = split(groups[i], pair);
      }
    }
    return groups;
  }
  for (const std::string_view name : kept) {
    const std::vector<std::uint32_t> column = column_of(*this, series, name);
    for (std::size_t i = 0; i < series.size(); ++i) {
      if (column[i] != kNoPair) groups[i] = split(groups[i], column[i]);
    }
  }
  return groups;
}

}  // namespace sketchcar
