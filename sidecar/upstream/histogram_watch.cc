#include "sidecar/upstream/histogram_watch.h"

#include "promql/model/time_text.h"
#include "sidecar/http/api_reply.h"
#include "sidecar/support/log.h"

namespace sketchcar {

void HistogramWatch::observe(double appended, Millis now) {
  if (appended == appended_ || !store_.may_miss_histograms()) return;
  const Result<std::vector<std::string>> names =
      fetch_metric_names(upstream_, {{"start", format_seconds(now - Completeness::kLongestBackdating)}});
  if (!names.ok()) return;
  if (names_.empty()) {
    log_info(
        "upstream has native histograms and has sent none, so they are polled; send_native_histograms: true "
        "in its remote_write would spare it that");
  }
  for (const std::string& name : *names) {
    if (!names_.contains(name)) store_.note_upstream_metric(name);
  }
  names_ = {names->begin(), names->end()};
  appended_ = appended;
}

}  // namespace sketchcar
