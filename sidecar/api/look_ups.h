#pragma once

#include "sidecar/api/proxy.h"
#include "sidecar/api/role.h"
#include "sidecar/engine/engine.h"
#include "sidecar/upstream/reach.h"

namespace sketchcar {

/// Answers `/api/v1/labels`, `/api/v1/label/NAME/values` and `/api/v1/series` from the store. For the times
/// whose samples may still be on their way it adds upstream's answer. It forwards whatever it cannot. Safe on
/// any thread.
class LookUpApi {
 public:
  /// The references must outlive this.
  LookUpApi(const Settings& settings, Engine& engine, const Proxy& proxy, Clock clock)
      : settings_(settings), engine_(engine), proxy_(proxy), clock_(std::move(clock)) {}

  HttpResponse handle(const HttpRequest& request, LookUp::Kind kind) const;
  void answer_from(AllSites& sites) { sites_ = &sites; }

 private:
  Result<HttpResponse> answer(const HttpRequest& request, LookUp::Kind kind) const;
  Status add_newest(const HttpRequest& request, LookUpResult& result) const;

  const Settings& settings_;
  Engine& engine_;
  const Proxy& proxy_;
  const Clock clock_;
  AllSites* sites_ = nullptr;
  ReachCheck reach_;
};

}  // namespace sketchcar
