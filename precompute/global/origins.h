#pragma once

#include <absl/container/flat_hash_set.h>

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "precompute/global/stream_plan.h"

namespace sketchcar {

/// Names the series behind a stream's sums, which the sums themselves do not show, so that a hub can tell
/// when two edges count the same ones.
///
/// All series that carry the edge's external labels have one origin: the hash of those labels. On an edge
/// with none, and where a series overrides one, the origin is the hash of the series.
class OriginLog {
 public:
  /// Keeps nothing for a stream that a repeated series cannot change, or whose rows are the series.
  OriginLog(const StreamPlan& stream, const std::map<std::string, std::string>& external_labels);

  /// `series` has the external labels.
  void note(const Labels& series);
  /// Those first noted since the last call.
  std::vector<std::uint64_t> take_new() { return std::exchange(new_, {}); }

 private:
  bool is_needed_;
  Labels site_;
  absl::flat_hash_set<std::uint64_t> seen_;
  std::vector<std::uint64_t> new_;
};

}  // namespace sketchcar
