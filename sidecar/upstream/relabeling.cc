#include "sidecar/upstream/relabeling.h"

#include <re2/re2.h>

#include <algorithm>

#include "promql/model/labels.h"
#include "sidecar/http/url.h"

namespace sketchcar {
namespace {

enum class Matches { kNone, kSome, kAll };

// Whether some text that starts with `prefix` might match.
bool may_match_after(const RE2& regex, const std::string& prefix) {
  std::string least;
  std::string greatest;
  if (!regex.PossibleMatchRange(&least, &greatest, 256)) return true;
  return prefix <= greatest && (prefix >= least || least.starts_with(prefix));
}

// For how many series of `metric` the rule's regex matches the joined source labels.
Matches matches(const RelabelRule& rule, const RE2& regex, const std::string& metric) {
  if (!regex.ok() || rule.source_labels.empty() || rule.source_labels.front() != kNameLabel) {
    return Matches::kSome;
  }
  if (rule.source_labels.size() == 1) return RE2::FullMatch(metric, regex) ? Matches::kAll : Matches::kNone;
  return may_match_after(regex, metric + rule.separator) ? Matches::kSome : Matches::kNone;
}

bool leaves_alone(const RelabelRule& rule, const RE2& regex, const std::string& metric) {
  if (rule.action == "keep") return matches(rule, regex, metric) == Matches::kAll;
  // Renaming another metric could add series to this one.
  const bool acts_only_on_match = rule.action == "drop" || (rule.action == "replace" && !rule.may_rename());
  return acts_only_on_match && matches(rule, regex, metric) == Matches::kNone;
}

}  // namespace

bool names_port(const RemoteWriteEntry& entry, int port) {
  const Result<ServerUrl> url = ServerUrl::parse(entry.url);
  return url.ok() && url->port == port;
}

bool writes_to(const RemoteWriteEntry& entry, int port) {
  const Result<ServerUrl> url = ServerUrl::parse(entry.url);
  return url.ok() && url->port == port && url->path == "/api/v1/write";
}

std::vector<RelabelRule> rules_feeding(const std::vector<RemoteWriteEntry>& entries, int port) {
  const auto is_ours = [port](const RemoteWriteEntry& entry) { return writes_to(entry, port); };
  const bool is_known = std::any_of(entries.begin(), entries.end(), is_ours);
  std::vector<RelabelRule> rules;
  for (const RemoteWriteEntry& entry : entries) {
    if (!is_known || is_ours(entry)) rules.insert(rules.end(), entry.rules.begin(), entry.rules.end());
  }
  return rules;
}

std::string describe(const std::vector<RelabelRule>& rules) {
  std::string text;
  for (const RelabelRule& rule : rules) {
    text += "(" + rule.action;
    for (const std::string& label : rule.source_labels) text += " " + label;
    text += fmt::format(" '{}' '{}' {})", rule.separator, rule.regex, rule.target_label);
  }
  return text;
}

Exclusions::Rule relabeled_metrics(const std::vector<RelabelRule>& rules) {
  RE2::Options options(RE2::Quiet);
  options.set_dot_nl(true);
  options.set_longest_match(true);
  std::vector<std::pair<RelabelRule, std::shared_ptr<const RE2>>> compiled;
  compiled.reserve(rules.size());
  for (const RelabelRule& rule : rules)
    compiled.emplace_back(rule, std::make_shared<RE2>(rule.regex, options));
  return [compiled = std::move(compiled)](std::string_view metric) -> std::string {
    for (const auto& [rule, regex] : compiled) {
      if (!metric.empty() && leaves_alone(rule, *regex, std::string(metric))) continue;
      return fmt::format(
          "a rule of write_relabel_configs (action {}, regex {}) may drop or change its series", rule.action,
          rule.regex);
    }
    return "";
  };
}

}  // namespace sketchcar
