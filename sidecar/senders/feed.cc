#include "sidecar/senders/feed.h"

#include <array>

namespace sketchcar {
namespace {

/// Of the labels that may be external ones.
std::vector<std::uint64_t> hashes_of(std::span<const Label> labels, std::string_view replica_name) {
  std::vector<std::uint64_t> hashes;
  for (const Label& label : labels) {
    const std::array<std::string_view, 4> varying = {replica_name, kNameLabel, "job", "instance"};
    if (std::ranges::count(varying, label.name) == 0) hashes.push_back(hash_of_label(label));
  }
  std::ranges::sort(hashes);
  return hashes;
}

void narrow(std::optional<std::vector<std::uint64_t>>& common, const std::vector<std::uint64_t>& hashes) {
  if (!common) common = hashes;
  std::erase_if(*common, [&](std::uint64_t hash) { return !std::ranges::binary_search(hashes, hash); });
}

}  // namespace

void Feed::note(std::span<const ReplicaSeries> series, Millis now) {
  for (const ReplicaSeries& one : series) {
    // A stray sample from the future must not vouch for a leader that has gone.
    front = std::max(front, std::min(one.time, now));
    if (one.time > kStartOfTime) first_time = std::min(first_time, one.time);
    has_up = has_up || one.metric == "up";
  }
  heard_at = now;
}

void Feed::narrow_to(std::span<const Label> labels) {
  narrow(common_labels, hashes_of(labels, stored_as->name));
}

bool Feed::may_hold(std::span<const Label> labels) const {
  return !common_labels || std::ranges::includes(hashes_of(labels, stored_as->name), *common_labels);
}

bool Feed::is_young(Millis now) const {
  // Its other jobs may be scraped several times less often.
  const Millis round = interval > 0 ? 5 * std::min(interval, kScrapeRound / 5) : kScrapeRound;
  return std::max(now - begun_at, front - first_time) < round;
}

void Feed::absorb(const std::shared_ptr<Feed>& kept, Feed& other) {
  if (other.leader == kept->leader) {
    kept->front = std::max(kept->front, other.front);
    kept->heard_at = std::max(kept->heard_at, other.heard_at);
  }
  kept->first_time = std::min(kept->first_time, other.first_time);
  kept->interval = std::max(kept->interval, other.interval);
  kept->has_up |= other.has_up;
  kept->has_come_with_unlabelled |= other.has_come_with_unlabelled;
  kept->has_simultaneous_copy |= other.has_simultaneous_copy;
  if (other.common_labels) narrow(kept->common_labels, *other.common_labels);
  other.absorbed_by = kept;
}

const std::shared_ptr<Feed>& Feed::current(std::shared_ptr<Feed>& feed) {
  while (feed && feed->absorbed_by) feed = std::shared_ptr<Feed>(feed->absorbed_by);
  return feed;
}

}  // namespace sketchcar
