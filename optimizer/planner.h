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
  bool previous_is_too_large = false;  ///< By what is known now, it would pass the memory limit once full.
};

/// The cheapest plan that meets each query's accuracy target within the memory limit. A query that does not
/// parse, cannot be answered locally or does not fit costs nothing and says why in
/// PlannedQuery::why_forwarded. The choices of `previous` stand unless they have become illegal or much
/// dearer than another. The same arguments always give the same plan.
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
