#pragma once

#include <set>

#include "precompute/global/site_data.h"
#include "precompute/global/summaries/summary.h"

namespace sketchcar {

namespace wire {
class Answer;
class Call;
}  // namespace wire

/// What Prometheus would have said beside the values.
struct PartNotes {
  std::set<std::string> warnings;
  std::set<std::string> infos;
  bool used_upstream = false;
};

/// A site's value of a part of points, rounded to its `max_epsilon`. Where the part has a summary, that is
/// its cells if they pay, and otherwise the rows of its inputs.
Result<Piece> build_part(const PartPlan& plan, const Grid& grid, const KeyHashes& named_keys, SiteData& site,
                         PartNotes& notes);

/// Adds the pieces and the notes for the times of `call`. Fails if any step is left out.
Status answer_call(const PartPlan& plan, const wire::Call& call, SiteData& site, wire::Answer& out);

}  // namespace sketchcar
