#include "sidecar/senders/senders.h"

#include "precompute/store.h"
#include "sidecar/senders/election.h"
#include "sidecar/senders/upstream_filter.h"

namespace sketchcar {

Senders::Senders(const IngestSettings& settings, Store& store, HttpClient* upstream, const DataFolder* folder,
                 Clock clock)
    : clock_(std::move(clock)) {
  StoredSeries for_each_series = std::bind_front(&Store::for_each_series, &store);
  if (upstream != nullptr) {
    StoreRepairs repairs{
        .for_each_series = std::move(for_each_series),
        .rebuild = [&store](const std::string& metric) { store.rebuild(whole_metric(metric), kAllTime); },
        .distrust_stream = [&store](Millis since) { store.distrust_stream_since(since); }};
    filter_ = std::make_unique<UpstreamFilter>(*upstream, std::move(repairs), ignored_, clock_);
  } else {
    ReplicaReader reader(settings.replica_labels,
                         settings.external_labels.value_or(std::map<std::string, std::string>()));
    election_ = std::make_unique<Election>(
        ElectionOptions{.reader = std::move(reader),
                        .for_each_series = std::move(for_each_series),
                        .forget_series_keys = [&store] { store.forget_series_keys(); },
                        .folder = folder},
        ignored_);
  }
}

Senders::~Senders() = default;

Result<Screening> Senders::screen(const SentRequest& request, std::optional<Millis> replayed_at) {
  if (filter_) return filter_->screen(request);
  return election_->screen(request, replayed_at ? *replayed_at : clock_(), replayed_at.has_value());
}

void Senders::follow(const OwnStream& stream) { filter_->follow(stream); }
void Senders::step() { filter_->step(); }

}  // namespace sketchcar
