#include <algorithm>
#include <numeric>

#include "optimizer/costs/sizes.h"
#include "optimizer/passes/passes.h"

namespace sketchcar {
namespace {

/// Panes within this factor of the best length are nearly as good.
constexpr Millis kLengthSlack = 4;

/// What several selectors want of one layout. A length of 0 is no wish at all.
struct Wishes {
  Millis length = 0;
  Millis longest_window = 0;
  SummaryParts parts = 0;
  double alpha = 0;

  void add(const LeafService& service, const Leaf& leaf) {
    length = std::gcd(length, service.pane_length);
    longest_window = std::max(longest_window, leaf.length);
    parts |= leaf.function->parts;
    if (service.alpha > 0) alpha = alpha > 0 ? std::min(alpha, service.alpha) : service.alpha;
  }
  bool are_held_by(const PanePlan& panes) const {
    return (parts & ~panes.parts) == 0 &&
           (alpha == 0 || (panes.sketch_alpha > 0 && panes.sketch_alpha <= alpha));
  }
};

bool is_nearly_as_good(const PanePlan& held, const PanePlan& best) {
  return held.lengths.front() <= kLengthSlack * best.lengths.front() &&
         held.lengths.back() * kLengthSlack >= best.lengths.back();
}

}  // namespace

std::optional<PanePlan> choose_panes(const MetricFacts& metric, const std::vector<LeafClaim>& claims) {
  if (metric.must_keep_panes) return *metric.previous_panes;
  Wishes all;
  Wishes needed;
  Millis set_length = 0;
  Millis shortest = kEndOfTime;
  for (const auto& [query, service] : claims) {
    if (service->pane_length == 0) continue;
    const Leaf& leaf = *query->nodes[service->node].leaf;
    const bool is_set = query->settings->options.window == service->pane_length;
    all.add(*service, leaf);
    shortest = std::min(shortest, service->pane_length);
    if (service->needs_panes || is_set) needed.add(*service, leaf);
    if (is_set) set_length = needed.length;
  }
  if (all.length == 0) return std::nullopt;

  // Only needed panes must be aligned. The others take their edges from samples.
  Millis finest = needed.length > 0 ? needed.length : shortest;
  if (set_length == 0 && finest > shortest && finest % shortest == 0) finest = shortest;
  PanePlan best{pane_levels(finest, all.longest_window), all.parts, all.alpha};
  if (metric.previous_panes == nullptr) return best;

  const PanePlan& held = *metric.previous_panes;
  const Millis held_length = held.lengths.front();
  const bool is_legal = needed.length % held_length == 0 && needed.are_held_by(held) &&
                        (set_length == 0 || held_length == finest) && held_length * kLengthSlack >= finest;
  return is_legal && all.are_held_by(held) && is_nearly_as_good(held, best) ? held : best;
}

}  // namespace sketchcar
