#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <set>

#include "sidecar/senders/feed.h"
#include "sidecar/senders/ignored_senders.h"
#include "sidecar/senders/known_pairs.h"
#include "sidecar/senders/series_sample.h"

namespace sketchcar {

struct ElectionOptions {
  ReplicaReader reader;
  StoredSeries for_each_series;
  /// Called when Screening::relabel would give some series other labels than before.
  std::function<void()> forget_series_keys;
  const DataFolder* folder = nullptr;  ///< Optional. It must outlive the election.
  std::size_t max_tracked_series = 65'536;
};

/// With no upstream, takes one replica of each pair.
///
/// Two values of a replica label are twins once they are seen to write the same series apart from it. The
/// first leads. The standby's requests are dropped while the leader keeps up, refused for now once it has
/// skipped a scrape, so that the standby keeps them, and taken once it stays away. Whoever leads, series keep
/// the labels that they were first stored with. Senders that are not twins lose nothing. Safe on any thread.
class Election {
 public:
  /// How long a standby waits for a leader that has skipped a scrape: a batch's deadline, a retry's, and a
  /// margin.
  static constexpr Millis kFailoverAfter = 15 * kSecond;

  Election(ElectionOptions options, IgnoredSenders& ignored);

  /// Requires that saved state has been loaded. A request that `is_replayed` was taken at `now`, and is taken
  /// again.
  Result<Screening> screen(const SentRequest& request, Millis now, bool is_replayed);

 private:
  struct Turn;
  struct Overlap;

  // These require `mutex_`.
  const Mark* intern(const Mark& mark);
  void learn_stored_series(Millis now);
  void note_metric(const Mark& mark, std::string_view metric);
  bool has_several_metrics(const Mark& mark) const;
  void note_own_label(const ReplicaSeries& series, Millis now);
  const Mark* keep_senders_series(std::vector<ReplicaSeries>& series, Millis now);
  Result<bool> decide(Turn& turn);
  Overlap overlap_of(const Turn& turn);
  bool may_write(const Feed& feed, const Mark& sender) const;
  Result<bool> meet_stranger(const Turn& turn, const Overlap& overlap);
  Result<bool> take_new_series(Turn& turn, const Overlap& overlap);
  Result<bool> stand_by(Turn& turn, const std::shared_ptr<Feed>& feed, const Overlap& overlap);
  Status take_over(const Turn& turn, const Feed& feed);
  std::shared_ptr<Feed> likeliest_feed(const Turn& turn) const;
  Status wait_for_elders(const Turn& turn) const;
  std::shared_ptr<Feed> begin_feed(const Mark* stored_as, const Mark* leader, Millis now);
  void take(Turn& turn, const std::shared_ptr<Feed>& feed);

  void relabel(std::span<Label> labels, const Mark* sender, const Mark* stored_as);

  const ElectionOptions options_;
  IgnoredSenders& ignored_;
  std::atomic<bool> has_seen_replicas_ = false;

  std::mutex mutex_;      // Guards the rest.
  std::set<Mark> marks_;  // Never loses one, so that the others may point into it.
  std::map<const Mark*, std::optional<std::size_t>>
      only_metric_;  // Its hash, or none once there are several.
  KnownPairs pairs_;
  SeriesSample series_;
  std::vector<std::shared_ptr<Feed>> recent_feeds_;
  std::optional<Millis> started_at_;  // When the first request came that was not replayed.
  bool have_labels_changed_ = false;
};

}  // namespace sketchcar
