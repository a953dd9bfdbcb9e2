#include "sidecar/hub/boundary.h"

#include <set>

#include "promql/model/time_text.h"
#include "sidecar/api/query_parameters.h"

namespace sketchcar {

Result<std::string> start_at_boundary(const HttpRequest& request, const HubPlan& plan, Query& query) {
  if (!query.is_instant) return std::string();
  ASSIGN_OR_RETURN(const Form form, read_form(request));
  const std::string_view asked = form.get("sketchcar_range_start");
  if (asked.empty()) return std::string();
  if (asked != "boundary")
    return Error{ErrorCode::kBadData,
                 R"(invalid parameter "sketchcar_range_start": it can only be "boundary")"};
  std::set<std::string> moves;
  query.expr = with_ranges(query.expr, [&](const RangeSelector& range) {
    const std::optional<Millis> window = plan.window_of(range.selector);
    if (!window || range.shift.anchor != TimeShift::Anchor::kNone) return range.range;
    const Millis end = query.grid.start - range.shift.offset;
    const Millis start = std::min(ceil_to(end - range.range, *window), floor_to(end - 1, *window));
    // Before Prometheus 3 a range includes its start, which belongs to the window before.
    const Millis closed_start = query.dialect.reach(*window) + 1 - *window;
    const Millis length = std::max<Millis>(1, end - start - closed_start);
    if (length != range.range) {
      moves.insert(fmt::format("[{}] starts at the window boundary {} and so covers {}",
                               format_duration(range.range), format_rfc3339(start),
                               format_duration(end - start)));
    }
    return length;
  });
  std::string words;
  for (const std::string& move : moves) words += (words.empty() ? "Sketchcar: as requested, " : "; ") + move;
  return words.empty() ? words : words + ".";
}

}  // namespace sketchcar
