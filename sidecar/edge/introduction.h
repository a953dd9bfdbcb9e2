#pragma once

#include "precompute/global/site.h"
#include "precompute/global/wire.pb.h"
#include "sidecar/edge/own_site.h"

namespace sketchcar {

/// Keeps what an edge tells its hub of its site up to date. For one thread.
class Introduction {
 public:
  explicit Introduction(Millis started_at) { hello_.set_started_at(started_at); }

  /// Where a look-up fails, what it last found stands.
  void refresh(const std::map<std::string, std::string>& external_labels, const OwnSite& site, Millis now);
  const wire::Hello& hello() const { return hello_; }

 private:
  void find_targets(const OwnSite& site, Millis now);

  wire::Hello hello_;
  Site site_;
  Millis targets_due_at_ = kStartOfTime;
};

}  // namespace sketchcar
