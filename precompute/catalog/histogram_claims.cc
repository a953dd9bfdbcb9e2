// Which times the catalog claims to cover of the metrics that have native histograms.

#include "precompute/catalog/catalog.h"

namespace sketchcar {
namespace {

void lose_polled_from(Catalog& catalog, Millis time) {
  for (const auto& [name, metric] : catalog.metrics) {
    if (catalog.is_polled(*metric)) catalog.lose(*metric, {time, kEndOfTime});
  }
}

}  // namespace

bool Catalog::is_polled(const Metric& metric) const {
  return options.has_upstream && metric.has_histograms && histograms_streamed_since == kEndOfTime;
}

Millis Catalog::fetchable_until(const Metric& metric, Millis now) const {
  if (!stream.is_live() || !is_polled(metric)) return stream.fetchable_until();
  return floor_to(std::max<Millis>(complete_until(metric, now), 0), StreamTracker::kPollInterval);
}

void Catalog::trust_stream_from(Metric& metric, Millis time) {
  if (is_polled(metric)) return;
  const bool may_lack_earlier = options.has_upstream && metric.has_histograms;
  metric.held.add({may_lack_earlier ? std::max(time, histograms_streamed_since) : time, kEndOfTime});
}

void Catalog::note_histograms(Metric& metric) {
  if (std::exchange(metric.has_histograms, true)) return;
  ++stored_revision;
  if (!options.has_upstream) return;
  // What it seemed to hold may rest on a stream that left them out.
  const Millis doubted_until = is_polled(metric) ? kEndOfTime : histograms_streamed_since - 1;
  const TimeSet being_fetched =
      metric.repairing.clipped({kStartOfTime, fetchable_until(metric, options.clock())});
  const TimeSet doubted = TimeSet({kStartOfTime, doubted_until}).without(being_fetched);
  for (const TimeRange range : doubted.ranges()) lose(metric, range);
}

void Catalog::note_streamed_histogram(Metric& metric, Millis time) {
  if (histograms_streamed_since == kEndOfTime && time >= queue_started_at &&
      histograms_unsent_at < queue_started_at) {
    histograms_streamed_since = std::max(time, stream.position().highest + 1);
    for (const auto& [name, other] : metrics) {
      if (stream.is_live() && other->takes_samples && options.has_upstream && other->has_histograms)
        trust_stream_from(*other, stream_resumed_at);
    }
    ++revision;
  }
  note_histograms(metric);
}

void Catalog::note_unsent_histograms(Millis time) {
  histograms_unsent_at = std::max(histograms_unsent_at, time);
  if (std::exchange(histograms_streamed_since, kEndOfTime) == kEndOfTime) return;
  lose_polled_from(*this, time - Completeness::kLongestBackdating);
}

void Catalog::doubt_streamed_histograms(Millis time) {
  if (time <= histograms_streamed_since) return;
  histograms_streamed_since = kEndOfTime;
  lose_polled_from(*this, time - completeness.delays().delivery);
}

}  // namespace sketchcar
