#include "optimizer/profiling/profiler.h"

#include <algorithm>
#include <cmath>

#include "optimizer/profiling/probes.h"
#include "promql/parser/printer.h"

namespace sketchcar {
namespace {

constexpr Millis kFirstRetryPause = 15 * kSecond;
constexpr int kMaxRounds = 3;

template <typename Profile>
Profile lookup(const std::map<std::string, Profile>& profiles, const std::string& subject) {
  const auto found = profiles.find(subject);
  return found != profiles.end() ? found->second : Profile();
}

}  // namespace

MetricProfile Profiler::metric(const std::string& name) {
  ask(Kind::kSeries, name, nullptr);
  ask(Kind::kPastSeries, name, nullptr);
  ask(Kind::kInterval, name, nullptr);
  take_held(name, questions_.at({Kind::kSeries, name}));
  return lookup(known_.metrics, name);
}

ResultProfile Profiler::size(const ExprPtr& expr) {
  const std::string text = to_promql(*expr);
  ask(Kind::kSize, text, expr);
  const std::optional<double> over_whole_windows = lookup(known_.values, text).groups;
  return {.groups = over_whole_windows ? over_whole_windows : lookup(known_.sizes, text).groups};
}

ResultProfile Profiler::values(const ExprPtr& expr) {
  const std::optional<double> groups = size(expr).groups;
  const std::string text = to_promql(*expr);
  ask(Kind::kValues, text, expr);
  ResultProfile profile = lookup(known_.values, text);
  profile.groups = groups;
  return profile;
}

void Profiler::ask(Kind kind, const std::string& subject, const ExprPtr& expr) {
  const auto [entry, is_new] = questions_.try_emplace({kind, subject});
  Question& question = entry->second;
  if (!is_new && question.is_wanted) return;
  if (is_new) question = {expr, expr ? metrics_of(*expr) : std::set{subject}};
  question.is_wanted = true;
  if (!expr) return;
  for (const std::string& name : question.metrics) metric(name);
}

bool Profiler::has_due(Millis now) const {
  return !drifted_metrics_.empty() ||
         std::any_of(questions_.begin(), questions_.end(),
                     [now](const auto& entry) { return entry.second.due <= now; });
}

void Profiler::postpone_all() {
  for (auto& [key, question] : questions_) question.due = kEndOfTime;
  drifted_metrics_.clear();
}

Status Profiler::fetch(std::span<const ProfileSource> sources, Millis now) {
  for (auto& [key, question] : questions_) {
    for (const std::string& name : question.metrics) {
      if (drifted_metrics_.contains(name)) question.due = now;
    }
  }
  drifted_metrics_.clear();

  Status status;
  for (const ProfileSource& source : sources) {
    Prober prober(source);
    for (const Kind kind : {Kind::kSeries, Kind::kPastSeries, Kind::kInterval, Kind::kSize, Kind::kValues}) {
      fetch_kind(kind, prober, source.dialect, now);
    }
    status = prober.status();
  }
  for (auto& [key, question] : questions_) {
    if (question.due > now) continue;
    question.pause = std::min(interval_, std::max(kFirstRetryPause, 2 * question.pause));
    question.due = now + question.pause;
  }
  return status;
}

void Profiler::fetch_kind(Kind kind, Prober& prober, const Dialect& dialect, Millis now) {
  struct Sent {
    const Key* key;
    Question* question;
    std::size_t first;
    std::size_t count;
  };
  std::vector<Sent> sent;
  std::vector<Probe> probes;
  for (auto& [key, question] : questions_) {
    if (key.first != kind || !question.is_wanted || question.due > now) continue;
    const std::vector<Probe> own = probes_for(key, question, dialect);
    if (!own.empty()) sent.push_back({&key, &question, probes.size(), own.size()});
    probes.insert(probes.end(), own.begin(), own.end());
  }
  prober.run(probes);
  for (const auto& [key, question, first, count] : sent) {
    const bool is_answered = record(*key, std::span(probes).subspan(first, count));
    if (kind == Kind::kSeries)
      questions_.at({Kind::kPastSeries, key->second}).due = question->found_nothing ? now : now + interval_;
    if (!is_answered) continue;
    question->pause = 0;
    question->due = now + interval_;
  }
}

std::vector<Probe> Profiler::probes_for(const Key& key, const Question& question,
                                        const Dialect& dialect) const {
  const std::optional<MetricProfile> free = question.expr ? std::nullopt : held(key.second);
  if (free && (key.first != Kind::kInterval || free->scrape_interval)) return {};
  switch (key.first) {
    case Kind::kSeries: return series_probes(key.second);
    case Kind::kPastSeries:
      if (!questions_.at({Kind::kSeries, key.second}).found_nothing) return {};
      return past_series_probes(key.second);
    case Kind::kInterval: return interval_probes(key.second, known_);
    case Kind::kSize: return size_probes(question.expr, known_, dialect);
    case Kind::kValues: return value_probes(question.expr, known_, dialect);
  }
  return {};
}

/// Returns whether the replies answer the question.
bool Profiler::record(const Key& key, std::span<const Probe> replies) {
  const auto& [kind, subject] = key;
  if (kind == Kind::kValues) {
    const ResultProfile profile = read_values(replies);
    if (profile.groups) known_.values[subject] = profile;
    return profile.groups.has_value();
  }
  const double value = single_value(replies[0]).value_or(0);
  const bool found_nothing = replies[0].is_answered && value <= 0;
  if (kind == Kind::kSeries) questions_.at(key).found_nothing = found_nothing;
  if (kind == Kind::kPastSeries && found_nothing) known_.metrics[subject].series = 0;
  if (kind == Kind::kSize && single_value(replies[0]) == 0) known_.sizes[subject].groups = 0;
  if (value <= 0) return false;
  if (kind == Kind::kSeries || kind == Kind::kPastSeries) {
    known_.metrics[subject].series = value;
  } else if (kind == Kind::kInterval) {
    known_.metrics[subject].scrape_interval = std::llround(std::clamp<double>(value * kSecond, 1, kDay));
  } else {
    known_.sizes[subject].groups = value;
  }
  return true;
}

Status Profiler::inform(const std::function<void(Profiles&)>& plan, std::span<const ProfileSource> sources,
                        Millis now) {
  for (auto& [key, question] : questions_) question.is_wanted = false;
  plan(*this);
  Status status;
  for (int round = 0; round < kMaxRounds && !sources.empty() && has_due(now); ++round) {
    if (Status fetched = fetch(sources, now); status.ok()) status = std::move(fetched);
    plan(*this);
  }
  forget_unwanted();
  return status;
}

void Profiler::forget_unwanted() {
  std::erase_if(questions_, [](const auto& entry) { return !entry.second.is_wanted; });
  const auto is_not_asked = [this](Kind kind) {
    return [this, kind](const auto& entry) { return !questions_.contains({kind, entry.first}); };
  };
  std::erase_if(known_.metrics, is_not_asked(Kind::kSeries));
  std::erase_if(known_.sizes, is_not_asked(Kind::kSize));
  std::erase_if(known_.values, is_not_asked(Kind::kValues));
}

void Profiler::observe(std::map<std::string, MetricProfile> held, bool is_everything) {
  held_ = std::move(held);
  holds_everything_ = is_everything;
  for (auto& [key, question] : questions_) {
    if (key.first == Kind::kSeries) take_held(key.second, question);
  }
}

std::optional<MetricProfile> Profiler::held(const std::string& metric) const {
  if (const auto found = held_.find(metric); found != held_.end()) return found->second;
  return holds_everything_ ? std::optional(MetricProfile{.series = 0}) : std::nullopt;
}

void Profiler::take_held(const std::string& metric, Question& question) {
  const std::optional<MetricProfile> seen = held(metric);
  if (!seen || !seen->series) return;
  MetricProfile& profile = known_.metrics[metric];
  if (!question.held_series) question.held_series = profile.series.value_or(0);
  if (has_drifted(*question.held_series, *seen->series)) {
    question.held_series = seen->series;
    drifted_metrics_.insert(metric);
  }
  profile.series = seen->series;
  profile.has_histograms = seen->has_histograms;
  if (seen->scrape_interval) profile.scrape_interval = seen->scrape_interval;
}

}  // namespace sketchcar
