#include "sidecar/backfill/read_histograms.h"

#include <absl/container/flat_hash_map.h>

namespace sketchcar {

Sample ReadHistograms::add(const SentHistogram& histogram) {
  const std::size_t first = components_.size();
  const Result<Sample> sample = histogram.split(components_);
  if (!sample.ok()) return add_unreadable(histogram);
  places_.push_back({histogram.time, first, components_.size()});
  return *sample;
}

Sample ReadHistograms::add_unreadable(const SentHistogram& histogram) {
  // Its count shows that the metric has histograms.
  components_.push_back({{Component::Kind::kCount}, histogram.count});
  places_.push_back({histogram.time, components_.size() - 1, components_.size()});
  return {histogram.time, Marker{}.value()};
}

void ReadHistograms::clear() {
  places_.clear();
  components_.clear();
}

Status ReadHistograms::flush(SampleSpan samples, absl::FunctionRef<Status(Component, SampleSpan)> take) {
  if (places_.empty()) return {};
  // Of several at one time the first counts, as among the samples.
  std::ranges::stable_sort(places_, {}, &Place::time);
  absl::flat_hash_map<std::pair<Component::Kind, int>, std::size_t> numbers;
  std::vector<std::pair<Component, SampleBuffer>> columns;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const auto place = std::ranges::lower_bound(places_, samples.times[i], {}, &Place::time);
    if (!is_histogram(samples.values[i]) || place == places_.end() || place->time != samples.times[i])
      continue;
    for (const auto [component, value] :
         std::span(components_).subspan(place->first, place->end - place->first)) {
      const auto [number, is_new] = numbers.try_emplace({component.kind, component.index}, columns.size());
      if (is_new) columns.emplace_back(component, SampleBuffer());
      columns[number->second].second.push_back({place->time, value});
    }
  }
  clear();
  for (const auto& [component, column] : columns) RETURN_IF_ERROR(take(component, column.span()));
  return {};
}

}  // namespace sketchcar
