#include "sidecar/present/series_choice.h"

#include <re2/re2.h>

#include <algorithm>

namespace sketchcar {
namespace {

bool are_among(const std::vector<Matcher>& some, const std::vector<Matcher>& all) {
  return std::ranges::all_of(some, [&](const Matcher& one) { return std::ranges::count(all, one) > 0; });
}

template <typename Values>
Matcher one_of(std::string_view name, const Values& values) {
  if (values.size() == 1) return Matcher::equal(std::string(name), *values.begin());
  std::string pattern;
  for (const std::string& value : values) pattern += '|' + RE2::QuoteMeta(value);
  Result<Matcher> matcher = Matcher::create(std::string(name), MatchType::kRegex, pattern.substr(1), {});
  return *std::move(matcher);
}

}  // namespace

bool SeriesChoice::includes(const SeriesChoice& other) const {
  if (instances && !(other.instances && std::ranges::includes(*instances, *other.instances))) return false;
  const bool has_metrics =
      metrics.empty() || (!other.metrics.empty() && std::ranges::includes(metrics, other.metrics));
  return has_metrics && are_among(filters, other.filters);
}

Selector SeriesChoice::selector() const {
  Selector selector{filters};
  if (instances) selector.matchers.push_back(one_of("instance", *instances));
  if (!metrics.empty()) selector.matchers.push_back(one_of(kNameLabel, metrics));
  return selector;
}

void add_choice(std::vector<SeriesChoice>& choices, SeriesChoice added) {
  for (const SeriesChoice& choice : choices) {
    if (choice.includes(added)) return;
    if (!added.metrics.empty() && are_among(choice.filters, added.filters) &&
        are_among(added.filters, choice.filters))
      added.metrics.insert(choice.metrics.begin(), choice.metrics.end());
  }
  std::erase_if(choices, [&](const SeriesChoice& choice) { return added.includes(choice); });
  choices.push_back(std::move(added));
}

}  // namespace sketchcar
