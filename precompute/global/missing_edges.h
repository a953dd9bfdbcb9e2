#pragma once

#include "precompute/global/hub_read.h"
#include "precompute/global/hub_state.h"

namespace sketchcar {

/// The edges that had no part in some steps of one answer.
class MissingEdges {
 public:
  explicit MissingEdges(const HubState& hub) : hub_(hub) {}

  /// `present` must be in the order of HubState::edges.
  void note(std::span<const Contribution> present, const Grid& asked);
  /// A sentence for each of the first few.
  std::vector<std::string> sentences() const;

 private:
  std::string describe(const std::string& id, TimeRange times) const;

  const HubState& hub_;
  std::map<std::string, TimeRange> times_;
};

}  // namespace sketchcar
