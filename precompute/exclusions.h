#pragma once

#include <array>
#include <functional>
#include <map>
#include <optional>
#include <string>

namespace sketchcar {

/// Why a metric is not answered locally. Where several apply, the first is given.
enum class ExclusionCause {
  // Nothing of the metric is kept.
  kUnfaithfulStream,  ///< Remote write may not carry its series as Prometheus has them.
  kRefusedSeries,
  // It is kept, so that it can go on being checked.
  kSecondWriter,
  kCountsDiffer,
  kNamelessSeries,
  // Its past is kept and answered, but its new samples are not.
  kLimit,
};

constexpr std::array<std::string_view, 6> kExclusionCauseNames = {
    "unfaithful_stream", "refused_series", "second_writer", "counts_differ", "nameless_series", "limit"};

/// What follows for one metric from all the causes that apply to it.
struct Exclusion {
  bool is_kept = true;
  bool is_streamed = true;
  bool is_answered = true;
  std::string reason;  ///< Empty if none applies.
  std::optional<ExclusionCause> cause;
};

/// The one record of which metrics are not answered, and why. The empty name stands for all the metrics that
/// the store has not heard of. Threads: one owner at a time.
class Exclusions {
 public:
  using Reasons = std::map<std::string, std::string, std::less<>>;
  /// Gives the reason, or nothing for a metric that it does not apply to.
  using Rule = std::function<std::string(std::string_view metric)>;

  static Rule listing(Reasons reasons);

  /// Replaces the rule of a cause. An empty one applies to nothing.
  void set_rule(ExclusionCause cause, Rule rule) { of(cause).rule = std::move(rule); }
  // These leave the rule alone.
  void add(ExclusionCause cause, std::string metric, std::string reason);
  void remove(ExclusionCause cause, const std::string& metric) { of(cause).single.erase(metric); }

  Exclusion judge(std::string_view metric) const;

 private:
  struct Entry {
    Rule rule;
    Reasons single;
  };
  Entry& of(ExclusionCause cause) { return entries_[static_cast<std::size_t>(cause)]; }

  std::array<Entry, kExclusionCauseNames.size()> entries_;
};

}  // namespace sketchcar
