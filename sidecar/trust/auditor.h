#pragma once

#include <deque>
#include <mutex>
#include <random>

#include "sidecar/engine/engine.h"
#include "sidecar/http/query.h"
#include "sidecar/trust/examination.h"
#include "sidecar/trust/ledger.h"
#include "sidecar/trust/quarantine.h"
#include "sidecar/trust/shape_trials.h"

namespace sketchcar {

/// Compares local answers with Prometheus's, and takes what is wrong out of service until it is rebuilt.
/// step() is for one thread; the rest is safe on any.
class Auditor {
 public:
  /// Gives the local or mixed answer to a request, whatever the mode and the quarantine say.
  using Evaluate =
      std::function<Result<Answer>(const HttpRequest&, const QueryParameters&, const EngineSetup&)>;

  /// With no `upstream` it does nothing. That and the references must outlive this.
  Auditor(const Settings& settings, Engine& engine, HttpClient* upstream, Ledger& ledger, Evaluate evaluate,
          Clock clock);

  /// Fails if `query` is to be forwarded because of an earlier audit, or of a metric that it reads.
  Status admits(const Expr& query) const;
  /// Takes note of a request that was answered here, and now and then queues it.
  void sample(const HttpRequest& request, const QueryParameters& parameters);
  /// Keeps such a request, which took `seconds`, in reserve, unless the ledger has Prometheus's time for it.
  void reserve(const HttpRequest& request, const QueryParameters& parameters, double seconds);
  /// Someone is reading the ledger. For a little while the reserve is audited, slowest first, as often as the
  /// limits allow.
  void note_reader();
  /// Queues a request that shadow mode forwarded, with what Prometheus replied, of which it gathers some.
  void shadow(const HttpRequest& request, const QueryParameters& parameters, HttpResponse& reply);
  ShapeTrials& trials() { return trials_; }

  /// Runs at most one audit, and returns how long to wait before the next time.
  Millis step();
  /// In Prometheus's text format.
  std::string metrics() const;

 private:
  struct Case {
    HttpRequest request;
    QueryParameters parameters;
    std::optional<HttpResponse> reply;
    Millis queued_at = 0;
    std::size_t bytes = 0;
    double seconds = 0;  // Of the answer, in the reserve.
  };

  void enqueue(Case added);
  std::optional<Case> take_next();
  std::optional<Case> take_reserve();  // Requires `mutex_`.
  void audit(const Case& taken, const EngineSetup& setup);
  void act_on(const Verdict& verdict, const Examination& examination);
  void count(AuditResult result) { ++results_[static_cast<std::size_t>(result)]; }

  const Settings& settings_;
  Engine& engine_;
  HttpClient* const upstream_;
  Ledger& ledger_;
  const Evaluate evaluate_;
  const Clock clock_;
  Quarantine quarantine_;
  ShapeTrials trials_;
  std::array<std::atomic<std::uint64_t>, kAuditResultNames.size()> results_{};
  std::atomic<Millis> resumes_at_ = kStartOfTime;  // When the pause after the last audit ends.

  std::mutex mutex_;  // Guards the rest.
  std::minstd_rand random_;
  Millis next_sample_at_ = kStartOfTime;
  std::deque<Case> waiting_;
  std::size_t waiting_bytes_ = 0;
  std::deque<Case> reserve_;
  Millis read_until_ = kStartOfTime;
};

}  // namespace sketchcar
