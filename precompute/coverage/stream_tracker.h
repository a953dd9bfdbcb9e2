#pragma once

#include <optional>
#include <span>
#include <vector>

#include "config/ingest_settings.h"
#include "promql/model/sample.h"

namespace sketchcar {

/// A point at which the stream may have skipped samples.
struct StreamBreak {
  Millis lost_from = kEndOfTime;   ///< Nothing from here on can be taken as complete,
  Millis resumes_at = kEndOfTime;  ///< except that the stream brings every sample from here on.
};

/// Follows how far remote write has come in sample time, and finds its breaks. While there is no stream but
/// there is an upstream, it sets how far backfill is to fetch instead.
class StreamTracker {
 public:
  /// A sample further ahead of the clock than this is refused.
  static constexpr Millis kMaxLead = 10 * kMinute;
  /// Without a stream, backfill catches up this often.
  static constexpr Millis kPollInterval = 15 * kSecond;

  /// What a restart needs in order to go on where the stream left off.
  struct Position {
    bool is_live = false;
    bool has_lost_requests = false;  ///< Since the last one that was observed.
    Millis front = kStartOfTime;     ///< How far the stream has come.
    Millis highest = kStartOfTime;   ///< The latest sample seen, which may be a stray far past `front`.
    Millis horizon = kStartOfTime;   ///< How far backfill was to fetch when there last was no stream.
  };

  StreamTracker(const IngestSettings& settings, bool has_upstream);

  /// Takes one request's samples, planned or not. `span` is that of those within kMaxLead of `now`.
  std::vector<StreamBreak> observe(std::span<const Sample> samples, TimeRange span, Millis now);
  /// Lets time pass. With an upstream, a stream that has stopped is given up for polling, which stays
  /// `commit_delay` behind the clock, for scrapes under way to be committed.
  std::optional<StreamBreak> tick(Millis now, Millis commit_delay);
  /// The next request starts a new stream.
  void interrupt() { position_.is_live = false; }
  /// Likewise, but the next request may have had companions that are lost, so its own times are in doubt.
  void note_lost_requests() {
    position_.is_live = false;
    position_.has_lost_requests = true;
  }

  const Position& position() const { return position_; }
  void restore(const Position& position, Millis now);

  bool is_live() const { return position_.is_live; }
  bool has_begun() const { return watermark() > kStartOfTime; }
  Millis watermark() const { return std::max(position_.front, position_.horizon); }
  /// The latest time for which what is held may stand for Prometheus's samples.
  Millis answerable_until() const;
  /// The latest time for which few samples are still expected.
  Millis settled_until() const;
  /// The latest time that a fetch may vouch for. With a live stream that is any time: what Prometheus does
  /// not have yet, it will send.
  Millis fetchable_until() const { return is_live() ? kEndOfTime : position_.horizon; }

 private:
  StreamBreak resume_at(Millis first);
  bool is_stray(TimeRange span, Millis now);
  void follow_clock(std::span<const Sample> samples, TimeRange span, Millis now);
  /// The front, but for what a few series that run ahead of the clock have added to it.
  Millis believed_front() const;

  IngestSettings settings_;
  bool has_upstream_;
  Position position_;
  Millis last_request_clock_ = kStartOfTime;
  TimeRange ahead_;  // The sample times of the latest unbroken run of requests from the future.
  Millis timely_front_ = kStartOfTime;  // The latest sample that was not ahead of the clock.
  TimeRange since_timely_;              // The sample times of the requests since the last that had one.
};

}  // namespace sketchcar
