#pragma once

#include "precompute/store.h"
#include "sidecar/http/client.h"
#include "sidecar/write/series_labels.h"

namespace sketchcar {

/// Fetches the raw samples that one query lacks at the edges of its windows, on behalf of its request.
class SliverFetcher {
 public:
  using Take = std::function<void(const Labels&, SampleSpan)>;

  /// Past this many samples, forwarding the query is the cheaper way.
  static constexpr std::size_t kMaxSamples = 5'000'000;

  /// The headers of `request`, credentials and tenant among them, are passed on. All must outlive this.
  SliverFetcher(HttpClient& client, const HttpRequest& request, const ExternalLabels& external_labels)
      : client_(client), request_(request), external_labels_(external_labels) {}

  /// As FetchSamples. A series may come in several calls, each later in time than the last.
  Status fetch(const Selector& selector, TimeRange range, const Take& take);
  bool was_used() const { return memory_ != nullptr; }

 private:
  HttpClient& client_;
  const HttpRequest& request_;
  const ExternalLabels& external_labels_;
  std::size_t samples_ = 0;
  std::shared_ptr<Allowance> memory_;  // Null until the first fetch.
};

}  // namespace sketchcar
