#include "precompute/reading/newest.h"

#include "precompute/index/selection.h"

namespace sketchcar {

bool visit_newest(const Catalog& catalog, const Selector& selector, TimeRange range,
                  const std::function<bool(const Labels&, SampleSpan)>& visit) {
  const TimeRange widest{range.first - kHour, range.last};
  SampleBuffer samples;
  for (MetricParts& metric : catalog.parts_for(selector, widest)) {
    const Selection selection(metric.name, std::move(metric.parts), selector);
    for (std::size_t series = 0; series < selection.size(); ++series) {
      for (const Millis first : {range.first - kMinute, widest.first}) {
        samples.clear();
        selection.read(series, {first, range.last}, samples);
        if (samples.size() > 0 && samples.times()[0] < range.first) break;
      }
      if (samples.size() > 0 && !visit(selection.labels(series), samples.span())) return false;
    }
    if (!selection.check().ok()) return false;
  }
  return true;
}

}  // namespace sketchcar
