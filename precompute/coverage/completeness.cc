#include "precompute/coverage/completeness.h"

#include <algorithm>
#include <array>

#include "precompute/coverage/stream_tracker.h"

namespace sketchcar {
namespace {

/// A sender whose clock is fast shows it in every sample for this long. One series cannot, among others.
constexpr Millis kConvincingRun = 90 * kSecond;
constexpr Millis kBackdatingUnit = 30 * kSecond;
constexpr Millis kBackdatingMemory = 3 * kHour;
/// While requests are sent again, a late sample more likely says something of its shard than of its metric.
constexpr Millis kMemoryAmidRetries = 5 * kMinute;

}  // namespace

// The upper quartile of a few samples, so that no single series moves the front.
void Completeness::observe(std::span<const Sample> samples, Millis now) {
  constexpr std::size_t kLooks = 15;
  std::array<Millis, kLooks> times{};
  const std::size_t count = std::min(kLooks, samples.size());
  if (count == 0) return;
  for (std::size_t i = 0; i < count; ++i) times[i] = samples[i * samples.size() / count].time;
  const std::span<Millis> looks(times.data(), count);
  std::ranges::sort(looks);

  if (const auto timely = static_cast<std::size_t>(std::ranges::upper_bound(looks, now) - looks.begin());
      timely > 0) {
    ahead_ = {};
    front_ = std::max(std::min(front_, now), looks[(timely - 1) * 3 / 4]);
    return;
  }
  const Millis reached = looks[(count - 1) * 3 / 4];
  if (reached > now + StreamTracker::kMaxLead) return;
  if (reached > ahead_.last + kConvincingRun) ahead_ = {};
  ahead_.extend_to(reached);
  if (ahead_.length() > kConvincingRun) front_ = std::max(front_, reached);
}

void Completeness::expect_retries(Millis now) {
  if (!awaits_retries(now)) front_before_retries_ = front_;
  retries_until_ = now + delays_.delivery;
}

Millis Completeness::streamed_until(Millis now) const {
  return (awaits_retries(now) ? std::min(front_, front_before_retries_) : front_) - delays_.delivery;
}

bool Completeness::note_arrival(std::string_view metric, Millis time, Millis now) {
  // The delivery delay covers the rest, with as much again to spare.
  return front_ - time > delays_.delivery / 2 && note_backdating(metric, front_ - time, now);
}

bool Completeness::note_backdating(std::string_view metric, Millis length, Millis now) {
  if (length > kLongestBackdating + delays_.delivery) return false;  // An import of old history.
  const Backdating noted{ceil_to(length, kBackdatingUnit),
                         now + (awaits_retries(now) ? kMemoryAmidRetries : kBackdatingMemory)};
  auto found = backdatings_.find(metric);
  if (found == backdatings_.end()) found = backdatings_.try_emplace(std::string(metric)).first;
  std::vector<Backdating>& known = found->second;
  bool is_news = true;
  for (const Backdating& earlier : known) {
    if (earlier.length < noted.length) continue;
    if (earlier.forgotten_at >= noted.forgotten_at) return false;
    is_news = is_news && earlier.forgotten_at <= now;
  }
  std::erase_if(known, [&](const Backdating& earlier) {
    return earlier.forgotten_at <= (earlier.length <= noted.length ? noted.forgotten_at : now);
  });
  known.push_back(noted);
  return is_news;
}

Millis Completeness::backdating(std::string_view metric, Millis now) const {
  const auto found = backdatings_.find(metric);
  if (found == backdatings_.end()) return 0;
  Millis longest = 0;
  for (const Backdating& known : found->second) {
    if (known.forgotten_at > now) longest = std::max(longest, known.length);
  }
  return longest;
}

std::map<std::string, Millis> Completeness::backdatings(Millis now) const {
  std::map<std::string, Millis> all;
  for (const auto& [metric, known] : backdatings_) {
    if (const Millis length = backdating(metric, now); length > 0) all.emplace(metric, length);
  }
  return all;
}

Millis Completeness::unsent_length(std::string_view metric, const MetricArrivals& arrivals,
                                   Millis now) const {
  // One that has had a sample since is not backdated as a whole.
  const bool is_heard = arrivals.newest >= arrivals.queue_starts.last;
  return std::max(backdating(metric, now), is_heard ? delays_.unseen_backdating : kLongestBackdating);
}

bool Completeness::lacks_no_unsent(const MetricArrivals& arrivals, Millis now) const {
  return has_same_series_since(arrivals.roll_called_at, now);
}

// A series is counted before its first sample is committed and sent.
bool Completeness::has_same_series_since(Millis time, Millis now) const {
  constexpr Millis kTrustedFor = 4 * kSecond;
  return steady_.during.first + delays_.delivery <= time && now <= steady_.during.last + kTrustedFor;
}

}  // namespace sketchcar
