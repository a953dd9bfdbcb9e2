#include "precompute/global/missing_edges.h"

#include "promql/model/time_text.h"

namespace sketchcar {
namespace {

constexpr std::size_t kMostNamed = 10;

std::string cause_of(const HubState& hub, const HubEdge& edge, Millis time) {
  if (!edge.heard_at) return "it has not been heard from";
  if (!hub.is_alive(edge)) return "it was last heard at " + format_rfc3339(*edge.heard_at);
  const Millis front = edge.copy.times().front;
  if (front >= time) return "it is alive, but has not sent that";
  return "it is alive, but has no samples" + (front > kStartOfTime ? " after " + format_rfc3339(front) : "");
}

}  // namespace

void MissingEdges::note(std::span<const Contribution> present, const Grid& asked) {
  auto next = present.begin();
  for (const auto& [id, edge] : hub_.edges) {
    TimeSet lacking(kAllTime);
    if (next != present.end() && next->id == &id) lacking.remove((next++)->times);
    for (const TimeRange range : lacking.ranges()) {
      const Grid steps = asked.within(range);
      if (steps.count == 0) continue;
      times_[id].extend_to(steps.start);
      times_[id].extend_to(steps.end());
    }
  }
}

std::string MissingEdges::describe(const std::string& id, TimeRange times) const {
  const std::string when =
      times.first == times.last
          ? "at " + format_rfc3339(times.first)
          : fmt::format("between {} and {}", format_rfc3339(times.first), format_rfc3339(times.last));
  return fmt::format("edge \"{}\" is missing from the answer {}: {}", id, when,
                     cause_of(hub_, hub_.edges.find(id)->second, times.last));
}

std::vector<std::string> MissingEdges::sentences() const {
  std::vector<std::string> sentences;
  for (const auto& [id, times] : times_) {
    if (sentences.size() == kMostNamed) {
      sentences.push_back(fmt::format("{} more edges are missing too", times_.size() - kMostNamed));
      break;
    }
    sentences.push_back(describe(id, times));
  }
  return sentences;
}

}  // namespace sketchcar
