#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "sidecar/engine/engine.h"
#include "sidecar/security/probe.h"

namespace sketchcar {

/// Follows what upstream shows Sketchcar itself. That is what callers are compared with, so it must not be
/// confined, nor narrower than what is held. Safe on any thread.
class OwnView {
 public:
  /// The outcome of the last probe that upstream answered.
  struct Finding {
    Status status;  ///< Fails if nobody may be shown anything. The message is fit for anyone.
    std::shared_ptr<const AccessProbe> probe;
    View view;
    std::uint64_t generation = 0;  ///< Changes with the probed metrics, which may tell more callers apart.
    Millis time = 0;
  };

  /// The references must outlive this.
  OwnView(const Engine& engine, HttpClient& upstream, Clock clock)
      : engine_(engine), upstream_(upstream), clock_(std::move(clock)) {}

  /// Probes upstream if that is due, or if other metrics are held than before.
  void poll();
  /// Null until upstream has answered once.
  std::shared_ptr<const Finding> finding() const;
  /// Whether the last probe met an outage, or the present one is overdue.
  bool is_out_of_reach() const;
  /// For when a probe that was sent as Sketchcar from elsewhere has met one.
  void note_outage();
  /// Another product may answer the probe as a confining proxy would. So where every query is forwarded
  /// anyway, the reason for that stands in for `refusal`.
  Error first_cause(const Error& refusal) const;

 private:
  /// For each probed metric: its metric, whether that is counted whole, and whether it can be read.
  using Choice = std::vector<std::tuple<std::string, bool, bool>>;

  ProbedMetricReader reader_for(TimeRange window) const;
  Choice choice_of(const std::vector<MetricStatus>& chosen, TimeRange window) const;
  bool is_probe_outdated(const Finding& last, const std::vector<MetricStatus>& chosen) const;
  /// These three fail in an outage.
  Status look_if_due();
  Status renew_probe(const std::vector<MetricStatus>& chosen);
  Status look(const std::vector<MetricStatus>& held);
  Status compare_with_store(const View& view, const std::vector<MetricStatus>& held);
  void publish(Finding finding);

  const Engine& engine_;
  HttpClient& upstream_;
  const Clock clock_;

  std::mutex polling_;  // Held through poll(), and guards the next seven.
  std::shared_ptr<const AccessProbe> probe_;
  Choice choice_;
  std::uint64_t generation_ = 0;
  Millis renewed_at_ = 0;
  bool counts_up_ = true;
  std::set<std::string> label_names_;
  std::set<std::string> narrowed_;  // Metrics of which more is held than upstream shows.

  mutable std::mutex mutex_;  // Guards the rest.
  std::shared_ptr<const Finding> finding_;
  bool met_outage_ = false;
};

}  // namespace sketchcar
