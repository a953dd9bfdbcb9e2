#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>

#include "precompute/tail.h"
#include "promql/model/allowance.h"
#include "sidecar/http/client.h"
#include "sidecar/present/series_choice.h"
#include "sidecar/support/ticker.h"
#include "sidecar/write/series_labels.h"

namespace sketchcar {

using Moment = std::chrono::steady_clock::time_point;

/// One remote read of the newest samples of some series. Prometheus answers it from a single moment.
struct NewestSamples {
  SeriesChoice choice;
  TimeRange range;
  Moment asked_at;
  Moment answered_at;
  Moment unchanged_since = Moment::max();  ///< When Prometheus first gave just these samples.
  FetchedSeries series;
  std::size_t series_bytes = 0;
  /// Scrapes::reports() from just before, if those vouch for all its series.
  std::shared_ptr<const NewestSamples> scrapes;
  std::shared_ptr<Allowance> memory;
  /// Up to here, no sample was still to be expected.
  Millis settled_until = kStartOfTime;
  std::string reply;  ///< As it came, if that was in one block.
};

/// Reads the newest samples from upstream, and lets the queries of one visit share them. Safe on any thread.
class SharedReads {
 public:
  using Read = std::shared_ptr<const NewestSamples>;

  struct Request {
    const SeriesChoice& choice;
    TimeRange range;
    Moment since;  ///< The samples in `range` must be as they were at some moment after this.
    std::size_t expected_series;
    const ExternalLabels& external_labels;
    const Caller& caller;
    Read scrapes;  ///< If set, these vouch for the series, which need be no newer.
    /// Samples up to here would have come by now, had remote write sent them. It may lie in `range` where
    /// Prometheus has started a new queue, or a hole is being repaired.
    Millis streamed_until = kStartOfTime;
  };

  /// `upstream` must outlive this. A read is kept for others for `shelf_life`, and counts against the memory
  /// of whoever made it.
  explicit SharedReads(HttpClient& upstream, std::chrono::seconds shelf_life = std::chrono::seconds(3))
      : upstream_(upstream), shelf_life_(shelf_life) {}

  /// The result may hold more series and times than were asked for.
  Result<Read> get(const Request& request);
  /// Gets Scrapes::reports() for the range of `request`, whatever it chooses.
  Result<Read> scrapes_for(const Request& request);
  /// Whether those cost little beside so many series.
  bool are_scrapes_worth_reading(std::size_t series) const;

 private:
  struct Shelved {
    std::shared_ptr<NewestSamples> read;
    bool is_under_way = true;
  };

  Read await_latest(const Request& request, std::unique_lock<std::mutex>& lock);
  Result<Read> extend(const Read& earlier, const Request& request);
  Result<Read> fetch(const Request& request, const Read& earlier, std::unique_lock<std::mutex>& lock);
  Millis drop_old();
  Status fill(NewestSamples& read, const Request& request, const NewestSamples* earlier);

  HttpClient& upstream_;
  const std::chrono::seconds shelf_life_;
  std::atomic<std::size_t> report_series_ = 0;  // As of the last read of them.
  std::atomic<Moment> scrapes_nothing_until_;
  std::mutex mutex_;  // Guards the rest.
  std::condition_variable finished_;
  std::list<Shelved> shelf_;  // The latest first.
  Ticker dropping_{[this] { return drop_old(); }};
};

/// Whether both have the same samples in `range` of the series of `choice`, which both must include.
bool agree(const FetchedSeries& a, const FetchedSeries& b, const SeriesChoice& choice, TimeRange range);

}  // namespace sketchcar
