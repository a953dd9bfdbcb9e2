#include "precompute/coverage/stream_tracker.h"

#include <algorithm>
#include <utility>

namespace sketchcar {

StreamTracker::StreamTracker(const IngestSettings& settings, bool has_upstream)
    : settings_(settings), has_upstream_(has_upstream) {}

StreamBreak StreamTracker::resume_at(Millis first) {
  // Shards run apart by up to the allowed lateness, so that much on either side of a break is in doubt.
  // With no upstream to repair from, the first sample is trusted: a new queue sends all from its start.
  const Millis trusted = position_.is_live ? position_.front : watermark();
  const bool has_lost_requests = std::exchange(position_.has_lost_requests, false);
  // A backlog or a straggler may start far back. It vouches for nothing before where the break was, nor for
  // what polling has already made answerable.
  const Millis complete_from =
      std::max(position_.highest + settings_.allowed_lateness, position_.horizon + 1);
  position_.is_live = true;
  position_.front = first;
  return {.lost_from = trusted == kStartOfTime ? kEndOfTime : trusted - settings_.allowed_lateness,
          .resumes_at = has_upstream_ || has_lost_requests ? complete_from : first};
}

// A front in the future would vouch for all the time up to it, through any outage. So a leap there is
// believed only of a sender that keeps it up, as one with a fast clock does. That is judged in sample time,
// so that a replay at any speed gives the same state.
bool StreamTracker::is_stray(TimeRange span, Millis now) {
  const bool is_leap = has_upstream_ && span.first > std::max(now, position_.front) + settings_.silence_limit;
  if (!is_leap || span.first > ahead_.last + settings_.silence_limit) ahead_ = {};
  if (!is_leap) return false;
  ahead_.extend_to(span.last);
  return ahead_.length() <= settings_.silence_limit + 1;
}

void StreamTracker::follow_clock(std::span<const Sample> samples, TimeRange span, Millis now) {
  if (span.first > now) {
    since_timely_.extend_to(span.first);
    since_timely_.extend_to(span.last);
    return;
  }
  since_timely_ = {};
  if (span.last <= now) {
    timely_front_ = std::max(timely_front_, span.last);
    return;
  }
  for (const Sample& sample : samples) {
    if (sample.time <= now) timely_front_ = std::max(timely_front_, sample.time);
  }
}

Millis StreamTracker::believed_front() const {
  const bool is_all_ahead = timely_front_ == kStartOfTime || since_timely_.length() > settings_.silence_limit;
  return is_all_ahead ? position_.front : std::min(position_.front, timely_front_ + since_timely_.length());
}

std::vector<StreamBreak> StreamTracker::observe(std::span<const Sample> samples, TimeRange span, Millis now) {
  std::vector<StreamBreak> breaks;
  if (span.empty()) return breaks;
  position_.highest = std::max(position_.highest, span.last);
  if (is_stray(span, now)) return breaks;
  last_request_clock_ = now;
  follow_clock(samples, span, now);
  if (!position_.is_live) breaks.push_back(resume_at(span.first));
  Millis& front = position_.front;
  if (span.last <= front + settings_.silence_limit) {
    front = std::max(front, span.last);
    return breaks;
  }

  std::vector<Millis> times;
  for (const Sample& sample : samples) {
    if (sample.time > front && sample.time <= span.last) times.push_back(sample.time);
  }
  std::ranges::sort(times);
  for (const Millis time : times) {
    if (time > front + settings_.silence_limit) {
      // Among samples that carry the stream on, one from the future is a stray and not the end of a silence.
      if (time > now + settings_.silence_limit && span.first <= front) break;
      breaks.push_back(resume_at(time));
    }
    front = time;
  }
  return breaks;
}

std::optional<StreamBreak> StreamTracker::tick(Millis now, Millis commit_delay) {
  if (!has_upstream_) return std::nullopt;
  std::optional<StreamBreak> stopped;
  if (position_.is_live) {
    if (now <= std::max(position_.front, last_request_clock_) + settings_.silence_limit) return std::nullopt;
    position_.is_live = false;
    stopped = StreamBreak{.lost_from = position_.front - settings_.allowed_lateness};
  }
  if (now - commit_delay >= position_.horizon + kPollInterval) position_.horizon = now - commit_delay;
  return stopped;
}

void StreamTracker::restore(const Position& position, Millis now) {
  position_ = position;
  timely_front_ = kStartOfTime;
  last_request_clock_ = now;
}

Millis StreamTracker::answerable_until() const {
  return std::max(believed_front() + (is_live() ? settings_.tail_limit : 0), position_.horizon);
}

Millis StreamTracker::settled_until() const {
  return std::max(believed_front() - settings_.allowed_lateness, position_.horizon);
}

}  // namespace sketchcar
