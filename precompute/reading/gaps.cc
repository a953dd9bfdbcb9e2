#include "precompute/reading/gaps.h"

#include "promql/model/time_text.h"

namespace sketchcar {
namespace {

std::string_view cause_of(const Catalog& catalog, const Metric& metric, TimeRange gap, Millis usable_until) {
  const StoreOptions& options = catalog.options;
  if (!catalog.stream.has_begun()) return ": none have arrived yet";
  if (options.has_upstream && gap.first > usable_until && !metric.held.empty())
    return ": they may still be on their way";
  if (!options.has_upstream && gap.last > usable_until)
    return ": the query reaches past the newest data and ingest.tail_limit";
  if (gap.first < metric.oldest_wanted) return ": that reaches back past storage.retention";
  if (const std::optional<Millis> cap = options.sample_retention;
      cap && gap.first < catalog.stream.watermark() - *cap)
    return ": that reaches back past storage.sample_retention";
  if (metric.missing.overlaps(gap)) return ": backfill has yet to fetch them";
  if (gap.first <= metric.evicted_until || !catalog.has_room_for(metric, options.clock()))
    return ": they do not fit in storage.disk_limit";
  return "";
}

}  // namespace

Error describe_gap(const Catalog& catalog, std::string_view name, const Metric& metric, TimeRange gap,
                   Millis usable_until) {
  if (!metric.exclusion.is_streamed) return metric.why_excluded(name);
  return make_error(ErrorCode::kNotCovered, "the samples of {} from {} to {} are not held{}",
                    name.empty() ? "some metrics" : name,
                    format_rfc3339(std::max<Millis>(gap.first, std::min<Millis>(gap.last, 0))),
                    format_rfc3339(gap.last), cause_of(catalog, metric, gap, usable_until));
}

}  // namespace sketchcar
