#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.h"
#include "optimizer/profile.h"
#include "precompute/plan.h"

namespace sketchcar {

struct Explanation;  // In optimizer/explain/explanation.h; rendering needs only the name.

struct Optimized {
  Plan plan;
  std::shared_ptr<const Explanation> explanation;  ///< Never null. Its queries are the plan's, in order.
  std::vector<std::string> warnings;               ///< Sentences for the log.
};

/// The tables and panes that make the queries materially faster, at the least cost that meets each one's
/// accuracy target and fits the memory limit. A query that does not parse or cannot be answered locally says
/// why in PlannedQuery::why_forwarded; lack of room is never a reason. The choices of `previous` stand unless
/// they have become illegal or much dearer than another, and with no upstream all its tables and panes stay
/// while a query reads them. The same arguments always give the same plan.
Optimized optimize(const Settings& settings, const Dialect& dialect, Profiles& profiles,
                   const Plan* previous = nullptr);

/// The plan for data of which nothing is known.
Plan make_plan(const Settings& settings, const Dialect& dialect);

/// Explains one query: as `running` plans it, or else as it would be planned if it were added to `settings`
/// with the default options. Fails if it does not parse.
Result<std::shared_ptr<const Explanation>> explain_query(std::string_view query, const Settings& settings,
                                                         const Dialect& dialect, Profiles& profiles,
                                                         const Plan* running);

/// Each ends with a newline.
std::string render_text(const Explanation& explanation);
std::string render_json(const Explanation& explanation);
std::string render_dot(const Explanation& explanation);

}  // namespace sketchcar
