#include "precompute/index/index_builder.h"

namespace sketchcar {
namespace {

// What each takes in the containers, which are about three quarters full.
constexpr std::size_t kBytesPerSeries = 36;
constexpr std::size_t kBytesPerLabel = 11;
constexpr std::size_t kBytesPerPair = 64;
constexpr std::size_t kBytesPerName = 160;

absl::string_view key_of(std::string_view text) { return {text.data(), text.size()}; }

}  // namespace

IndexBuilder::IndexBuilder()
    : by_id_(0, ById{{this}}, ById{{this}}), by_label_(0, ByLabel{{this}}, ByLabel{{this}}) {}

std::uint32_t IndexBuilder::add(SeriesId id, const Labels& labels) {
  const auto series = static_cast<std::uint32_t>(ids_.size());
  ids_.push_back(id);
  by_id_.insert(series);
  // Most labels are those of the series before, which spares hashing them.
  std::size_t before = series_starts_[series > 0 ? series - 1 : 0];
  for (const Label label : labels) {
    const bool repeats = before < series_starts_[series] && this->label(series_pairs_[before]) == label;
    const std::optional<std::uint32_t> known = repeats ? series_pairs_[before] : find_pair(label);
    ++before;
    const std::uint32_t pair = known ? *known : add_pair(label);
    pairs_[pair].series.push_back(series);
    series_pairs_.push_back(pair);
    bytes_ += kBytesPerLabel;
  }
  series_starts_.push_back(static_cast<std::uint32_t>(series_pairs_.size()));
  bytes_ += kBytesPerSeries;
  return series;
}

std::uint32_t IndexBuilder::add_pair(Label label) {
  const auto [name, is_new] =
      by_name_.try_emplace(key_of(label.name), static_cast<std::uint32_t>(names_.size()));
  if (is_new) {
    names_.push_back({std::string(label.name)});
    bytes_ += kBytesPerName + 2 * label.name.size();
  }
  const auto pair = static_cast<std::uint32_t>(pairs_.size());
  pairs_.push_back({name->second, static_cast<std::uint32_t>(values_.append(label.value).size())});
  names_[name->second].pairs.push_back(pair);
  by_label_.insert(pair);
  bytes_ += kBytesPerPair + label.value.size() * 3 / 2;
  return pair;
}

std::optional<std::uint32_t> IndexBuilder::find(SeriesId id) const {
  const auto found = by_id_.find(id);
  return found != by_id_.end() ? std::optional(*found) : std::nullopt;
}

SeriesIndex::Numbers IndexBuilder::pairs_of(std::uint32_t series) const {
  return Numbers(series_pairs_)
      .subspan(series_starts_[series], series_starts_[series + 1] - series_starts_[series]);
}

Label IndexBuilder::label(std::uint32_t pair) const {
  const std::uint32_t start = pair > 0 ? pairs_[pair - 1].value_end : 0;
  return {names_[pairs_[pair].name].text, {values_.data() + start, pairs_[pair].value_end - start}};
}

std::optional<std::uint32_t> IndexBuilder::find_pair(Label label) const {
  const auto found = by_label_.find(label);
  return found != by_label_.end() ? std::optional(*found) : std::nullopt;
}

std::vector<std::string_view> IndexBuilder::names() const {
  std::vector<std::string_view> texts;
  texts.reserve(names_.size());
  for (const Name& name : names_) texts.push_back(name.text);
  return texts;
}

void IndexBuilder::for_each_pair(std::string_view name, absl::FunctionRef<void(std::uint32_t)> visit) const {
  const auto found = by_name_.find(key_of(name));
  if (found == by_name_.end()) return;
  for (const std::uint32_t pair : names_[found->second].pairs) visit(pair);
}

}  // namespace sketchcar
