#include "sidecar/upstream/reach.h"

#include "sidecar/http/api_reply.h"

namespace sketchcar {

Status ReachCheck::check(const Engine& engine, HttpClient& upstream) const {
  constexpr std::chrono::milliseconds kPatience(500);
  constexpr std::chrono::seconds kHangLifetime(5);
  const Status last = engine.upstream_status();
  if (!is_outage(last)) return {};
  if (const auto now = Caller::Steady::now(); now >= hangs_until_.load()) {
    // A proxy may answer other routes by itself.
    const Caller caller{.deadline = now + kPatience};
    const Result<Json> data = fetch_data(upstream, "/api/v1/query?query=1", caller);
    if (data.ok() && !data->is_null()) return {};
    if (caller.is_overdue()) hangs_until_ = now + kHangLifetime;
  }
  return Error{ErrorCode::kUnavailable, last.error().message};
}

}  // namespace sketchcar
