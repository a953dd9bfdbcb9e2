#include "precompute/reading/tail_reader.h"

namespace sketchcar {

TailReader::TailReader(const Tail& tail, std::string_view metric, const Selector& selector,
                       Selection& selection)
    : complete_until_(tail.complete_until.find(metric)->second) {
  fetched_.reserve(selection.series.size());
  for (const auto& part : tail.parts) {
    for (std::size_t i = 0; i < part->size(); ++i) {
      const Labels& labels = part->labels(i);
      if (labels.metric_name() == metric && selector.matches(labels))
        fetched_.try_emplace(labels, Fetched{part->samples(i).within({complete_until_ + 1, kEndOfTime})});
    }
  }
  for (const Series* series : selection.series) {
    if (const auto found = fetched_.find(series->labels); found != fetched_.end())
      found->second.is_held = true;
  }
  for (const auto& [labels, fetched] : fetched_) {
    if (!fetched.is_held) selection.series.push_back(&newborn_.emplace_back(nullptr, labels));
  }
  if (!newborn_.empty()) selection.groups.clear();
}

bool TailReader::read(const Series& series, TimeRange range, SampleBuffer& out) const {
  const TimeRange held = range.clipped({kStartOfTime, complete_until_});
  const bool may_be_stale = !held.empty() && series.samples.read(held, out);
  if (range.last <= complete_until_) return may_be_stale;
  const auto found = fetched_.find(series.labels);
  if (found == fetched_.end()) return may_be_stale;
  const SampleSpan newest = found->second.samples.within(range);
  out.append(newest);
  return may_be_stale || std::ranges::any_of(newest.values, is_stale);
}

}  // namespace sketchcar
