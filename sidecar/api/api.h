#pragma once

#include <vector>

#include "sidecar/api/queries.h"
#include "sidecar/api/status.h"
#include "sidecar/http/router.h"

namespace sketchcar {

/// Every route of the process. Safe on any thread.
class Api {
 public:
  /// The references must outlive this.
  Api(const Settings& settings, Engine& engine, const Planning& planning, const Proxy& proxy,
      Metrics& metrics, const Clock& clock);

  HttpResponse handle(HttpRequest request) const { return dispatch(routes_, std::move(request)); }
  /// Ends the queries under way.
  void abort() { queries_.abort(); }

 private:
  QueryApi queries_;
  StatusApi status_;
  std::vector<HttpRoute> routes_;
};

}  // namespace sketchcar
