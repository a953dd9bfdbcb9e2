#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>

#include "sidecar/senders/ignored_senders.h"
#include "sidecar/senders/label_owners.h"
#include "sidecar/senders/own_stream.h"

namespace sketchcar {

/// What an UpstreamFilter needs of the store.
struct StoreRepairs {
  StoredSeries for_each_series;
  std::function<void(const std::string& metric)> rebuild;
  std::function<void(Millis since)> distrust_stream;
};

/// Lets through only upstream's own stream.
///
/// Prometheus adds its external labels to each series that lacks them. So one series with another value shows
/// that a request is another sender's, unless upstream has that label on the metric itself, as after
/// federation. Upstream is asked before the first request is dropped, and again every few seconds while that
/// goes on. If the grounds have ceased to hold, what was dropped is fetched.
///
/// Safe on any thread, but step() is for one.
class UpstreamFilter {
 public:
  /// The references must outlive this.
  UpstreamFilter(HttpClient& upstream, StoreRepairs store, IgnoredSenders& ignored, Clock clock);

  /// Call it each time that upstream has been asked about itself, changed or not. Until then, all is taken.
  void follow(const OwnStream& stream);
  /// May wait a moment for step() to ask upstream.
  Result<Screening> screen(const SentRequest& request);
  /// Asks upstream what is due, and has the store refetch what other senders wrote to it. Call it over and
  /// over, once saved state has been loaded. It waits a moment for something to do.
  void step();

 private:
  /// Who has a label of some name in upstream, whatever its value.
  struct NameOwners {
    MetricNames metrics;
    bool is_withheld = false;      ///< Upstream would not say when last asked, so any metric may.
    std::optional<Millis> wanted;  ///< From when, if a request waits for upstream to be asked.
    std::uint64_t answered = 0;    ///< The number of the last look-up that had an answer.
    std::uint64_t failed = 0;
  };
  struct Foreign {
    MetricNames owners;  ///< On these, the mark shows nothing.
    std::uint64_t first_poll = 0;
    Millis sample_time = 0;  ///< Of the last request that was dropped.
    Millis dropped_at = 0;
    Millis verified_at = 0;
    Millis due_at = kStartOfTime;
    bool is_purged = false;
  };
  struct Suspect {
    Mark mark;
    Millis sample_time = 0;
    MetricNames owners;
  };

  // These require `mutex_`.
  std::optional<Suspect> find_suspect(const SentRequest& request) const;
  Status ask(std::unique_lock<std::mutex>& lock, const Suspect& suspect);
  void ignore(const SentRequest& request, Suspect suspect);
  // These release it for a while.
  void answer_questions(std::unique_lock<std::mutex>& lock);
  void verify(std::unique_lock<std::mutex>& lock, const Mark& mark);
  void clean_history(std::unique_lock<std::mutex>& lock);

  HttpClient& upstream_;
  const StoreRepairs store_;
  IgnoredSenders& ignored_;
  const Clock clock_;

  std::mutex mutex_;  // Guards the rest.
  std::condition_variable changed_;
  OwnStream stream_;
  std::uint64_t polls_ = 0;
  std::uint64_t look_ups_ = 0;
  std::map<std::string, NameOwners> owners_;  // Never loses a name.
  std::map<Mark, Foreign> foreign_;
  Millis cleaning_due_at_ = kEndOfTime;
};

}  // namespace sketchcar
