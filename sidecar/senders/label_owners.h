#pragma once

#include <set>
#include <string>

#include "promql/model/time.h"
#include "sidecar/http/client.h"
#include "sidecar/senders/mark.h"

namespace sketchcar {

using MetricNames = std::set<std::string, std::less<>>;

// The metrics of which upstream has had, since `since`, a series with this label as its own. Its queries do
// not see its external labels. These fail with kUnsupported where upstream will not say, and with another
// code where asking again may work.

Result<MetricNames> fetch_owners_of_name(HttpClient& upstream, const std::string& name, Millis since);
Result<MetricNames> fetch_owners_of_mark(HttpClient& upstream, const Mark& mark, Millis since);

}  // namespace sketchcar
