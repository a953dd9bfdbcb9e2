#pragma once

#include <string>
#include <vector>

#include "sidecar/http/client.h"
#include "sidecar/http/url.h"
#include "sidecar/support/json.h"

namespace sketchcar {

/// Whether the server lacks the route. VictoriaMetrics says so with a 400.
bool is_missing_route(const HttpResponse& reply);

/// The member `key` of `data`: a string as it is, and anything else as JSON. Empty if there is none.
std::string text_at(const Json& data, const char* key);

/// The `data` of a reply from Prometheus's API, or null if the route is missing. Fails with kUnsupported on a
/// refusal, which shows that upstream is up; with kUnavailable if it is not; and with kCorrupt on anything
/// else.
Result<Json> fetch_data(HttpClient& upstream, const std::string& target, const Caller& caller = {});

/// The values of `__name__` under the parameters in `form`. Fails likewise, and also if the route is missing.
Result<std::vector<std::string>> fetch_metric_names(HttpClient& upstream, const Form& form);

}  // namespace sketchcar
