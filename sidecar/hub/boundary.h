#pragma once

#include "optimizer/global/hub_plan.h"
#include "promql/eval/evaluator.h"
#include "sidecar/http/message.h"

namespace sketchcar {

/// If `request` asks for it, moves the start of each range of an instant query to a boundary of the windows
/// that are planned for its metric, so that `[1h]` means "this hour so far". Gives a sentence for `infos` if
/// any moved.
Result<std::string> start_at_boundary(const HttpRequest& request, const HubPlan& plan, Query& query);

}  // namespace sketchcar
