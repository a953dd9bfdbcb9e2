#include "sidecar/upstream/reach.h"

#include "sidecar/upstream/facts.h"

namespace sketchcar {

Status check_in_reach(const Engine& engine, HttpClient& upstream) {
  constexpr std::chrono::milliseconds kPatience(500);
  const Status last = engine.upstream_status();
  if (!is_outage(last)) return {};
  const Result<std::string> stamp =
      fetch_run_stamp(upstream, {.deadline = Caller::Steady::now() + kPatience});
  if (stamp.ok() || !is_outage(stamp.error())) return {};
  return Error{ErrorCode::kUnavailable, last.error().message};
}

}  // namespace sketchcar
