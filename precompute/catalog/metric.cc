#include "precompute/catalog/metric.h"

#include <ranges>

namespace sketchcar {

Interest Asking::interest(Millis now) const {
  if (now - at < 5 * kMinute) return Interest::kNow;
  if (now - at < kHour) return Interest::kThisHour;
  return now - at < 7 * kDay ? Interest::kThisWeek : Interest::kNone;
}

std::vector<Part> Metric::parts_in(TimeRange range) const {
  std::vector<Part> parts;
  for (const Part& part : samples) {
    if (part.visible.overlaps(range)) parts.push_back({part.layer, part.visible.clipped(range)});
  }
  if (head && !head->size.span.clipped(range).empty())
    parts.push_back({head, TimeSet(head->size.span.clipped(range))});
  return parts;
}

TimeSet Metric::pane_times() const {
  TimeSet times;
  for (const Part& part : panes) times.add(part.visible);
  return times;
}

std::size_t Metric::series_count() const {
  std::size_t count = head ? head->size.series : 0;
  for (const std::vector<Part>* parts : {&samples, &panes}) {
    for (const Part& part : *parts) count = std::max(count, part.layer->size.series);
  }
  return count;
}

Millis Metric::interval() const {
  for (const Part& part : std::views::reverse(samples)) {
    if (const Millis found = part.layer->interval(); found > 0) return found;
  }
  return head ? head->interval() : 0;
}

Error Metric::why_excluded(std::string_view asked_name) const {
  return make_error(ErrorCode::kNotCovered, "{} is {}: {}", asked_name.empty() ? "some metric" : asked_name,
                    exclusion.is_streamed ? "in doubt" : "not kept", exclusion.reason);
}

}  // namespace sketchcar
