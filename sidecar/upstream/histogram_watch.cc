#include "sidecar/upstream/histogram_watch.h"

#include "promql/model/time_text.h"
#include "sidecar/http/api_reply.h"
#include "sidecar/support/log.h"

namespace sketchcar {

void HistogramWatch::observe(const OwnMetrics& own, Millis now) {
  if (own.custom_histograms_dropped > 0 && own.custom_histograms_dropped != dropped_)
    store_.note_unsent_histograms();
  dropped_ = own.custom_histograms_dropped;
  const double appended = own.histograms_appended;
  if (appended == appended_ || !store_.may_miss_histograms()) return;
  const Result<std::vector<std::string>> names =
      fetch_metric_names(upstream_, {{"start", format_seconds(now - Completeness::kLongestBackdating)}});
  if (!names.ok()) return;
  if (names_.empty()) {
    log_info(
        "upstream does not send all its native histograms, so they are polled; protobuf_message: "
        "io.prometheus.write.v2.Request in its remote_write would spare it that");
  }
  for (const std::string& name : *names) {
    if (!names_.contains(name)) store_.note_upstream_metric(name);
  }
  names_ = {names->begin(), names->end()};
  appended_ = appended;
}

}  // namespace sketchcar
