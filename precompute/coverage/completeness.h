#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "promql/model/sample.h"

namespace sketchcar {

/// How long after its date a sample may turn up. The defaults follow from Prometheus's own.
struct Delays {
  /// In Prometheus. A scrape is dated by its start, so this is the scrape timeout.
  Millis commit = 10 * kSecond;
  /// Here. Beside a slow scrape or one request that is lost, it allows for a batch's wait and for a back-off.
  Millis delivery = 40 * kSecond;
  /// In Prometheus, for some series of a metric whose others are on time, until that has been seen.
  Millis unseen_backdating = 5 * kMinute;
};

/// Prometheus has been seen to create no series for a while.
struct SteadySeries {
  TimeRange during;  ///< By the clock.
  Millis head_min_time = kEndOfTime;
  double head_series = 0;  ///< Those that can take a sample without being created.
};

/// What one metric adds to Completeness.
struct MetricArrivals {
  Millis newest = kStartOfTime;  ///< Of its samples, however they came.
  TimeRange queue_starts;        ///< Those that may yet cost it samples.
  /// By the clock, when each of its series in Prometheus's head was found to have a sample after those.
  Millis roll_called_at = kStartOfTime;
};

/// Says up to when all of Prometheus's samples must have come. Remote write has no watermark, so this is
/// inferred, and errs early: what lies later is fetched for each query, which costs only time.
class Completeness {
 public:
  /// Prometheus takes no sample that is dated further back, unless it takes them out of order.
  static constexpr Millis kLongestBackdating = kHour;

  void set_delays(const Delays& delays) { delays_ = delays; }
  const Delays& delays() const { return delays_; }

  /// Takes one request's samples, after note_arrival() has seen them.
  void observe(std::span<const Sample> samples, Millis now);
  /// Some requests are being sent again. The others overtake them, so for a while they prove nothing.
  void expect_retries(Millis now);
  bool awaits_retries(Millis now) const { return now < retries_until_; }
  /// How far remote write has brought all the samples that are dated by their scrape.
  Millis streamed_until(Millis now) const;

  /// For a new sample that came by remote write. Returns as note_backdating() does.
  bool note_arrival(std::string_view metric, Millis time, Millis now);
  /// For a sample that turned up `length` after those of its date. Returns whether that is news.
  bool note_backdating(std::string_view metric, Millis length, Millis now);
  /// How far back the samples of `metric` have lately been dated, as by a rule group's `query_offset`.
  Millis backdating(std::string_view metric, Millis now) const;
  /// That of each metric for which it is above 0.
  std::map<std::string, Millis> backdatings(Millis now) const;

  /// A new queue never sends a sample that is dated before its start, even one that Prometheus gets later.
  /// So this much before a start stays open for as long after it, and must then be fetched again.
  Millis unsent_length(std::string_view metric, const MetricArrivals& arrivals, Millis now) const;
  /// But a series takes its samples in order. So once each has a later one, only a new series can bring more,
  /// and Prometheus counts those.
  bool lacks_no_unsent(const MetricArrivals& arrivals, Millis now) const;
  /// Whether a roll call at `time` would still count.
  bool has_same_series_since(Millis time, Millis now) const;
  void note_steady(const SteadySeries& steady) { steady_ = steady; }
  const SteadySeries& steady() const { return steady_; }

 private:
  struct Backdating {
    Millis length;
    Millis forgotten_at;
  };

  Delays delays_;
  SteadySeries steady_;
  Millis front_ = kStartOfTime;
  TimeRange ahead_;  // The unbroken run of requests that lie wholly ahead of the clock.
  Millis retries_until_ = kStartOfTime;
  Millis front_before_retries_ = kStartOfTime;
  std::map<std::string, std::vector<Backdating>, std::less<>> backdatings_;
};

}  // namespace sketchcar
