#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include "config/settings.h"
#include "sidecar/http/message.h"

namespace sketchcar {

/// Publishes the queries that have a name as metrics. Nothing is cached. Safe on any thread.
class NamedQueries {
 public:
  /// Serves `/api/v1/query`.
  using Ask = std::function<HttpResponse(const HttpRequest&)>;

  NamedQueries(const Settings& settings, Ask ask, Clock clock);

  void configure(const std::vector<QuerySettings>& queries);
  /// Evaluates each for the present time, with the headers of `request` and within its scrape timeout.
  HttpResponse scrape(const HttpRequest& request) const;

 private:
  const Live<Millis> query_timeout_;
  const Ask ask_;
  const Clock clock_;
  mutable std::mutex mutex_;
  std::vector<QuerySettings> named_;
};

}  // namespace sketchcar
