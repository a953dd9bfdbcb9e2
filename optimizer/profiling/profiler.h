#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "optimizer/profiling/prober.h"
#include "optimizer/profiling/statistics.h"

namespace sketchcar {

/// Profiles that answer from what has been measured, and note what they are asked so that fetch() can
/// measure it. A failed reply changes nothing, and an empty one only shows that a metric has no series.
/// Either way the question is soon due again.
/// Threads: one owner at a time.
class Profiler final : public Profiles {
 public:
  /// `known` answers until it has been measured again. A statistic is due once it is `interval` old.
  explicit Profiler(Statistics known = {}, Millis interval = kDay)
      : known_(std::move(known)), interval_(interval) {}

  MetricProfile metric(const std::string& name) override;
  ResultProfile size(const ExprPtr& expr) override;
  ResultProfile values(const ExprPtr& expr) override;
  std::optional<double> active_series() const override { return known_.active_series; }
  Forwarding forwarding() const override { return known_.forwarding; }

  void set_active_series(double series) { known_.active_series = series; }
  void set_forwarding(Forwarding forwarding) { known_.forwarding = std::move(forwarding); }

  const Statistics& known() const { return known_; }
  bool has_due(Millis now) const;
  /// From now on, only a question that has never been asked is due.
  void postpone_all();

  /// Measures what is due, at the first of `sources` that can say. Fails with what kept the last of them
  /// from answering some question; the other answers are kept.
  Status fetch(std::span<const ProfileSource> sources, Millis now);

  /// Calls `plan`, fetches what it asked, and calls it again, until it asks nothing new. Then forgets
  /// whatever it did not ask. Fails as fetch() does, and `plan` has still seen all that is known.
  Status inform(const std::function<void(Profiles&)>& plan, std::span<const ProfileSource> sources,
                Millis now);

  /// Takes what a store knows of its metrics, which is then not measured anywhere. When a count drifts, all
  /// that concerns the metric is due. If `is_everything`, a metric that is left out has no series.
  void observe(std::map<std::string, MetricProfile> held, bool is_everything);

 private:
  /// In the order of measuring: each kind tells what the next will cost.
  enum class Kind { kSeries, kPastSeries, kInterval, kSize, kValues };
  using Key = std::pair<Kind, std::string>;

  struct Question {
    ExprPtr expr;  // Null where it is about a metric.
    std::set<std::string> metrics;
    Millis due = kStartOfTime;
    Millis pause = 0;  // Since the last attempt, if that failed.
    bool is_wanted = true;
    std::optional<double> held_series;  // With Kind::kSeries, as of the last drift.
    bool found_nothing = false;         // With Kind::kSeries, in the last reply.
  };

  void ask(Kind kind, const std::string& subject, const ExprPtr& expr);
  void fetch_kind(Kind kind, Prober& prober, const Dialect& dialect, Millis now);
  std::vector<Probe> probes_for(const Key& key, const Question& question, const Dialect& dialect) const;
  bool record(const Key& key, std::span<const Probe> replies);
  std::optional<MetricProfile> held(const std::string& metric) const;
  void take_held(const std::string& metric, Question& question);
  void forget_unwanted();

  Statistics known_;
  Millis interval_;
  std::map<Key, Question> questions_;
  std::set<std::string> drifted_metrics_;
  std::map<std::string, MetricProfile> held_;
  bool holds_everything_ = false;
};

}  // namespace sketchcar
