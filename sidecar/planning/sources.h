#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "config/settings.h"
#include "optimizer/profiling/profiler.h"
#include "precompute/store.h"
#include "sidecar/http/client.h"
#include "sidecar/upstream/fidelity.h"

namespace sketchcar {

/// How long the client that profiles should wait: past the time at which Prometheus gives up and says so.
inline Millis profiling_patience(const ProfilingSettings& settings) { return settings.timeout + kSecond; }

/// Where one pass of profiling measures: in the store what that covers, which spares Prometheus, and the rest
/// upstream. The pass has `profiling.max_wait` from construction, unless it is aborted.
class ProfileSources {
 public:
  /// `store` and `upstream` may be null. The headers of `request` go with each query. All must outlive this.
  ProfileSources(const Settings& settings, const Dialect& dialect, const Store* store, HttpClient* upstream,
                 const HttpRequest& request, const Clock& clock, const std::atomic<bool>& is_aborted);

  std::span<const ProfileSource> all() const { return sources_; }

 private:
  std::vector<std::unique_ptr<Upstream>> evaluators_;
  std::vector<ProfileSource> sources_;
};

/// Tells `profiler` what `store` knows of each metric without reading a sample.
void observe_store(const Store& store, bool has_upstream, Profiler& profiler);

/// What a stream with these facts leaves to upstream, of all that `workload` reads. `ambiguous` is as a
/// FidelityCheck has found it.
Forwarding forwarding_of(const StreamFacts& facts, const Settings& workload,
                         const Exclusions::Reasons& ambiguous);

}  // namespace sketchcar
