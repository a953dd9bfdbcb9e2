#include "precompute/index/selection.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <numeric>

#include "precompute/chunks/sample_runs.h"
#include "promql/functions/group_index.h"

namespace sketchcar {

namespace {

bool read_layer(const Layer& layer, std::uint32_t series, TimeRange range, SampleBuffer& out) {
  return layer.read(series, range, out);
}
bool read_layer(const Layer& layer, std::uint32_t series, TimeRange range, SeriesColumns& out) {
  return layer.read_sharing(series, range, out);
}
/// As group_labels(), without making the series' own.
Labels group_labels(std::string_view metric, const SeriesIndex& index, std::uint32_t series,
                    const Grouping& grouping) {
  const auto is_listed = [&](std::string_view name) { return std::ranges::count(grouping.labels, name) > 0; };
  absl::InlinedVector<Label, 16> kept;
  if (!grouping.without && is_listed(kNameLabel)) kept.push_back({kNameLabel, metric});
  for (const std::uint32_t pair : index.pairs_of(series)) {
    if (const Label label = index.label(pair); is_listed(label.name) != grouping.without)
      kept.push_back(label);
  }
  return Labels(kept);
}

void join_runs(SeriesColumns& columns, std::size_t first, std::size_t second) {
  if (columns.may_overlap() && runs_overlap(columns.times(), first, second))
    sketchcar::join_runs(columns.edit(), first, second);
}

}  // namespace

/// Numbers series as they are first seen. Parts mostly list them in one order, which spares the hash table.
class Selection::Joiner {
 public:
  std::size_t size() const { return ids_.size(); }
  void start_part() {
    next_ = 0;
    earlier_ = ids_.size();
  }

  std::uint32_t number_of(SeriesId id) {
    if (next_ < ids_.size() && ids_[next_] == id) return next_++;
    if (earlier_ > 0) {
      numbers_.reserve(earlier_);
      for (; hashed_ < earlier_; ++hashed_) numbers_.emplace(ids_[hashed_], hashed_);
      if (const auto found = numbers_.find(id); found != numbers_.end())
        return (next_ = found->second + 1) - 1;
    }
    ids_.push_back(id);
    return static_cast<std::uint32_t>(ids_.size() - 1);
  }

 private:
  std::vector<SeriesId> ids_;
  absl::flat_hash_map<SeriesId, std::uint32_t, SeriesId::Hash> numbers_;
  std::size_t earlier_ = 0;  // How many came before this part.
  std::uint32_t hashed_ = 0;
  std::uint32_t next_ = 0;
};

Selection::Selection(std::string_view metric, std::vector<Part> parts, const Selector& selector,
                     std::span<const TailSamples> newest, Reading reading)
    : metric_(metric), parts_(std::move(parts)) {
  Joiner joiner;
  std::vector<Member> found;
  std::vector<std::uint32_t> owners;
  std::vector<std::uint32_t> places;  // By the joiner's number.
  for (std::uint32_t part = 0; part < parts_.size(); ++part) {
    joiner.start_part();
    std::vector<std::uint64_t> first_seen;  // The key of each one's times, and then its number.
    parts_[part].layer->with_index([&](const SeriesIndex& index) {
      const std::vector<std::uint32_t> chosen = index.select(selector);
      std::vector<std::uint32_t> keys(chosen.size(), Layer::kUnknownTimes);
      // That checks each series' data, which would be a waste for its labels alone.
      if (reading != Reading::kLabels)
        parts_[part].layer->find_times_keys(chosen, parts_[part].span(), keys.data());
      for (std::size_t i = 0; i < chosen.size(); ++i) {
        if (keys[i] == Layer::kNoSamples) continue;
        const std::size_t known = joiner.size();
        found.push_back({part, chosen[i]});
        owners.push_back(joiner.number_of(index.id(chosen[i])));
        if (joiner.size() > known) first_seen.push_back(std::uint64_t{keys[i]} << 32 | known);
      }
    });
    // Series that share their times become neighbours, so that readers share the work on those.
    if (reading == Reading::kSamples && !std::ranges::is_sorted(first_seen)) std::ranges::sort(first_seen);
    places.resize(joiner.size());
    for (const std::uint64_t one : first_seen) {
      places[static_cast<std::uint32_t>(one)] = static_cast<std::uint32_t>(times_keys_.size());
      times_keys_.push_back(static_cast<std::uint32_t>(one >> 32));
    }
    for (const TimeRange range : parts_[part].visible.ranges())
      edges_.insert(edges_.end(), {range.first, range.last + 1});
  }
  std::ranges::sort(edges_);

  for (const TailSamples& one : newest) {
    joiner.start_part();  // A series may come twice.
    const std::uint32_t series = joiner.number_of(SeriesId::of(*one.labels));
    if (series == places.size()) places.push_back(series);
    newest_.resize(joiner.size());
    newest_[places[series]] = &one;
  }

  starts_.resize(joiner.size() + 1);
  for (std::uint32_t& owner : owners) ++starts_[owner = places[owner]];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  members_.resize(found.size());
  for (std::size_t i = found.size(); i-- > 0;) members_[--starts_[owners[i]]] = found[i];
}

std::size_t Selection::memory_bytes() const {
  constexpr std::size_t kBytesPerSeries = 36;  // With its group.
  return members_.size() * sizeof(Member) + size() * kBytesPerSeries;
}

bool Selection::may_share_times(std::size_t series) const {
  return series < times_keys_.size() && times_keys_[series] != Layer::kUnknownTimes &&
         times_keys_[series] == times_keys_[series - 1];
}

Labels Selection::labels(std::size_t series) const {
  if (!newest_.empty() && newest_[series] != nullptr) return *newest_[series]->labels;
  const Member member = members(series).front();
  Labels labels;
  parts_[member.part].layer->with_index(
      [&](const SeriesIndex& index) { labels = index.labels(metric_, member.series); });
  return labels;
}

SeriesGroups Selection::groups(const Grouping& grouping) const {
  SeriesGroups result;
  result.of_series.reserve(size());
  absl::flat_hash_map<Labels, const KnownGroup*> by_labels;
  const auto group_of = [&](Labels labels) {
    const auto [found, is_new] = by_labels.try_emplace(labels);
    const auto number = static_cast<std::uint32_t>(result.groups.size());
    if (is_new) found->second = &result.groups.emplace_back(KnownGroup{std::move(labels), number});
    return found->second;
  };
  // Series are in the order of the first part that has them, and those that none has come last.
  std::size_t next = 0;
  for (std::uint32_t part = 0; part < parts_.size(); ++part) {
    std::vector<std::uint32_t> in_part;
    for (std::size_t series = next; series < size(); ++series) {
      if (members(series).empty() || members(series).front().part != part) break;
      in_part.push_back(members(series).front().series);
    }
    if (in_part.empty()) continue;
    parts_[part].layer->with_index([&](const SeriesIndex& index) {
      const std::vector<std::uint32_t> numbers = index.number_groups(in_part, grouping);
      std::vector<const KnownGroup*> known(*std::ranges::max_element(numbers) + 1);
      for (std::size_t i = 0; i < numbers.size(); ++i, ++next) {
        const KnownGroup*& group = known[numbers[i]];
        if (group == nullptr) group = group_of(group_labels(metric_, index, in_part[i], grouping));
        result.of_series.push_back(group);
      }
    });
  }
  for (; next < size(); ++next) result.of_series.push_back(group_of(group_labels(labels(next), grouping)));
  return result;
}

SampleSpan Selection::newest_in(std::size_t series, TimeRange range) const {
  return newest_.empty() || newest_[series] == nullptr ? SampleSpan()
                                                       : newest_[series]->samples.within(range);
}

template <typename Columns>
bool Selection::read_parts(std::size_t series, TimeRange range, Columns& out) const {
  const std::size_t first = out.size();
  bool may_be_stale = false;
  for (const Member member : members(series)) {
    const Part& part = parts_[member.part];
    const std::size_t second = out.size();
    for (const TimeRange visible : part.visible.ranges()) {
      if (const TimeRange wanted = visible.clipped(range); !wanted.empty())
        may_be_stale |= read_layer(*part.layer, member.series, wanted, out);
    }
    join_runs(out, first, second);
  }
  return may_be_stale;
}

bool Selection::read(std::size_t series, TimeRange range, SampleBuffer& out) const {
  const bool may_be_stale = read_parts(series, range, out);
  const SampleSpan newest = newest_in(series, range);
  if (newest.empty()) return may_be_stale;
  out.append(newest);
  return may_be_stale || std::ranges::any_of(newest.values, is_stale);
}

bool Selection::read_sharing(std::size_t series, TimeRange range, SeriesColumns& out) const {
  const bool may_be_stale = read_parts(series, range, out);
  const SampleSpan newest = newest_in(series, range);
  out.add(newest);
  return may_be_stale || std::ranges::any_of(newest.values, is_stale);
}

void Selection::prefetch(std::size_t first, std::size_t count, TimeRange range, Reading of) const {
  int left = 4;  // Parts. Loads for any more would be forgotten before they were needed.
  const auto all = std::span(members_).subspan(starts_[first], starts_[first + count] - starts_[first]);
  absl::InlinedVector<std::uint32_t, 64> series;
  for (std::uint32_t part = 0; part < parts_.size() && left > 0; ++part) {
    const TimeRange wanted = parts_[part].span().clipped(range);
    if (wanted.empty()) continue;
    series.clear();
    for (const Member member : all) {
      if (member.part == part) series.push_back(member.series);
    }
    if (!series.empty()) parts_[part].layer->prefetch(series, wanted, of);
    --left;
  }
}

// A layer's own summaries serve only where no other part has samples of the series.
void Selection::summarise(std::size_t series, TimeRange range, SummaryParts parts, WindowSummary& summary,
                          SampleBuffer& scratch) const {
  auto edge = std::ranges::upper_bound(edges_, range.first);
  for (Millis at = range.first; at <= range.last && edge != edges_.end(); at = *edge++) {
    const TimeRange stretch{at, std::min(range.last, *edge - 1)};
    if (stretch.empty()) continue;
    const auto counts = [&](Member member) {
      const Part& part = parts_[member.part];
      return !part.span().clipped(stretch).empty() &&
             (part.visible.ranges().size() == 1 || part.visible.overlaps(stretch));
    };
    const auto has_any = [&](Member member) {
      return counts(member) && parts_[member.part].layer->has_sample(member.series, stretch);
    };
    const std::span<const Member> all = members(series);
    const bool are_several = std::ranges::count_if(all, counts) > 1;
    const auto only = are_several ? std::ranges::find_if(all, has_any) : std::ranges::find_if(all, counts);
    if (only == all.end()) continue;
    if (!are_several || std::none_of(only + 1, all.end(), has_any)) {
      parts_[only->part].layer->summarise(only->series, stretch, parts, summary, scratch);
      continue;
    }
    scratch.clear();
    read_parts(series, stretch, scratch);
    summary.append(WindowSummary::of(scratch.span(), parts), parts);
  }
  if (const SampleSpan newest = newest_in(series, range); !newest.empty())
    summary.append(WindowSummary::of(newest, parts), parts);
}

Status Selection::check() const {
  if (std::ranges::none_of(parts_, [](const Part& part) { return part.layer->is_damaged(); })) return {};
  return make_error(ErrorCode::kNotCovered, "a block with samples of {} is damaged", metric_);
}

}  // namespace sketchcar
