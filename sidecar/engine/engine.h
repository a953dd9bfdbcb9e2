#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <string>

#include "config/settings.h"
#include "precompute/store.h"
#include "sidecar/backfill/backfiller.h"
#include "sidecar/engine/forwarding_rules.h"
#include "sidecar/metrics/metrics.h"
#include "sidecar/senders/senders.h"
#include "sidecar/storage/findings.h"
#include "sidecar/storage/storage_status.h"
#include "sidecar/write/receiver.h"

namespace sketchcar {

class DataFolder;
class Storage;

/// The terms on which samples are kept and queries answered. Replaced whole, never changed.
struct EngineSetup {
  Dialect dialect;
  Plan plan;
  std::map<std::string, std::string> external_labels;
  Exclusions::Rule unfaithful;    ///< The metrics that the stream does not carry as Prometheus has them.
  Exclusions::Reasons ambiguous;  ///< Those of them that own an external label.
  std::string relabeling;         ///< Describes upstream's write relabelling; empty for none.
  ForwardingRules forwarding;
  /// It is what upstream said to an earlier process, so the past is served and no write is taken.
  bool is_remembered = false;
};

/// The semantics to follow where no upstream says otherwise.
Dialect configured_dialect(const Settings& settings);

/// The store and the two things that feed it, kept under one EngineSetup. Safe on any thread.
class Engine {
 public:
  enum class State { kKeep, kDiscard };

  /// There is no setup until adopt() is called. `upstream` may be null.
  /// With a `folder`, state is saved there, and the first setup begins only once that has been loaded.
  /// The references and pointers must outlive this.
  Engine(const Settings& settings, HttpClient* upstream, Metrics& metrics, Clock clock,
         const DataFolder* folder = nullptr);
  ~Engine();

  /// Takes a remote write. Gives 503, which senders retry, while state loads or the labels to strip are
  /// unknown.
  HttpResponse write(const HttpRequest& request);
  /// For a write refused whole. Prometheus holds its samples and will not send them again, so they are
  /// fetched.
  void note_lost_write();
  /// While there is a writer that cannot be told from upstream, no write is kept and every query is
  /// forwarded.
  void set_second_writer(bool is_there);
  /// Of all metrics, but for those of senders that are ignored.
  std::uint64_t samples_received() const { return samples_received_; }
  /// Discards what is held of every metric in `range`, for backfill to restore. A restart will not undo it.
  void fetch_again(TimeRange range);

  /// Whether the settings say all that writes need, so that they need not wait for upstream to.
  bool can_write_early() const;
  /// Keeps samples under `plan` until there is a setup. Requires can_write_early().
  void write_early(const Plan& plan);

  /// From one thread at a time. Fails if saved state cannot be loaded, or abort() cut that short.
  Status adopt(EngineSetup setup, State state);
  /// Logs each metric that has left local answers, or come back, since the last call.
  void log_exclusions();
  /// Ends a replay of the write-ahead log, for stopping.
  void abort() { is_stopping_ = true; }
  /// Null while upstream has not said what queries mean, and while saved state loads.
  std::shared_ptr<const EngineSetup> setup() const;
  /// Which of those it is.
  Error why_not_set_up() const;

  /// Records the outcome of the latest attempt to ask upstream about itself.
  void note_upstream(const Status& status);
  Status upstream_status() const;
  /// Whether upstream's own metrics show the changes to its past.
  void note_past_watched(bool is_watched) { is_past_watched_ = is_watched; }
  bool is_past_watched() const { return is_past_watched_; }

  Store& store() { return store_; }
  const Store& store() const { return store_; }
  FindingsFile& findings() { return findings_; }
  Senders& senders() { return senders_; }
  const Senders& senders() const { return senders_; }
  std::optional<BackfillProgress> backfill_progress() const;
  StorageStatus storage_status() const;

 private:
  WriteOutcome apply(const WriteBatch& batch);
  Status restart_feeds(const EngineSetup& setup, State state);
  void publish(std::shared_ptr<const EngineSetup> setup);
  std::optional<int> replay(const HttpRequest& request, Millis received_at);

  const Settings& settings_;
  HttpClient* const upstream_;
  std::atomic<Millis> replayed_time_ = kStartOfTime;  // During a replay, the store's clock.
  std::atomic<bool> is_stopping_ = false;
  FindingsFile findings_;
  std::atomic<bool> has_second_writer_ = false;
  std::atomic<bool> is_past_watched_ = false;
  std::atomic<std::uint64_t> samples_received_ = 0;
  Store store_;
  Senders senders_;
  WriteReceiver receiver_;
  std::unique_ptr<Storage> storage_;  // Null with no folder.

  std::mutex logging_;  // Guards the next.
  std::map<std::string, std::string> logged_exclusions_;

  std::atomic<bool> takes_writes_ = false;
  std::shared_mutex writes_;  // Shared by each write, so that a change of labels can wait them out.

  std::mutex adopting_;  // Held through adopt().

  mutable std::mutex mutex_;  // Guards the rest.
  std::shared_ptr<const EngineSetup> setup_;
  Status upstream_status_;
  std::unique_ptr<Backfiller> backfiller_;
};

}  // namespace sketchcar
