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
#include "sidecar/metrics.h"
#include "sidecar/write/receiver.h"

namespace sketchcar {

/// The terms on which samples are kept and queries answered. Replaced whole, never changed.
struct Regime {
  Dialect dialect;
  Plan plan;
  std::map<std::string, std::string> external_labels;
  std::map<std::string, std::string> unfaithful_metrics;  ///< Each with the reason.
};

/// The semantics to follow where no upstream says otherwise.
Dialect configured_dialect(const Settings& settings);

/// The store and the two things that feed it, kept under one Regime. Safe on any thread.
class Engine {
 public:
  enum class State { kKeep, kDiscard };

  /// With no `upstream`, the settings decide the regime. With one, there is none until adopt() is called.
  /// The references and `upstream` must outlive this.
  Engine(const Settings& settings, HttpClient* upstream, Metrics& metrics, Clock clock);

  /// Takes a remote write. Gives 503, which senders retry, while it is unknown which labels to strip.
  HttpResponse write(const HttpRequest& request);

  /// From one thread at a time.
  void adopt(Regime regime, State state);
  /// Null while upstream has not said what queries mean.
  std::shared_ptr<const Regime> regime() const;

  /// Records the outcome of the latest attempt to ask upstream about itself.
  void note_upstream(const Status& status);
  Status upstream_status() const;

  Store& store() { return store_; }
  const Store& store() const { return store_; }
  std::optional<BackfillProgress> backfill_progress() const;

 private:
  void restart_feeds(const Regime& regime, State state);

  const Settings& settings_;
  HttpClient* const upstream_;
  Store store_;
  WriteReceiver receiver_;

  std::atomic<bool> takes_writes_ = false;
  std::shared_mutex writes_;  // Shared by each write, so that a change of labels can wait them out.

  mutable std::mutex mutex_;  // Guards the rest.
  std::shared_ptr<const Regime> regime_;
  Status upstream_status_;
  std::unique_ptr<Backfiller> backfiller_;
};

}  // namespace sketchcar
