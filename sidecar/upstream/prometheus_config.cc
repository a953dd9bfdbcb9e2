#include "sidecar/upstream/prometheus_config.h"

#include <yaml-cpp/yaml.h>

#include "promql/model/time_text.h"

namespace sketchcar {
namespace {

// A null scalar reads as empty: that is how Prometheus 2 prints an empty regex.
std::string text_of(const YAML::Node& node, const std::string& if_missing = {}) {
  return node.IsDefined() ? node.Scalar() : if_missing;
}

RelabelRule read_rule(const YAML::Node& node) {
  RelabelRule rule;
  rule.action = text_of(node["action"], rule.action);
  rule.separator = text_of(node["separator"]);
  rule.regex = text_of(node["regex"], rule.regex);
  rule.target_label = text_of(node["target_label"]);
  for (const YAML::Node& label : node["source_labels"]) rule.source_labels.push_back(text_of(label));
  return rule;
}

Result<PrometheusConfig> read_config(const YAML::Node& root) {
  PrometheusConfig config;
  if (const YAML::Node global = root["global"]) {
    ASSIGN_OR_RETURN(config.evaluation_interval,
                     parse_duration(text_of(global["evaluation_interval"], "1m")));
    ASSIGN_OR_RETURN(config.scrape_interval, parse_duration(text_of(global["scrape_interval"], "1m")));
    ASSIGN_OR_RETURN(config.longest_scrape_timeout, parse_duration(text_of(global["scrape_timeout"], "10s")));
    for (const auto& label : global["external_labels"]) {
      std::string value = text_of(label.second);
      if (!value.empty()) config.external_labels[text_of(label.first)] = std::move(value);
    }
  }
  for (const YAML::Node& job : root["scrape_configs"]) {
    ASSIGN_OR_RETURN(const Millis timeout, parse_duration(text_of(job["scrape_timeout"], "10s")));
    config.longest_scrape_timeout = std::max(config.longest_scrape_timeout, timeout);
  }
  for (const YAML::Node& node : root["remote_write"]) {
    RemoteWriteEntry& entry = config.remote_writes.emplace_back();
    entry.url = text_of(node["url"]);
    entry.text = YAML::Dump(node);
    ASSIGN_OR_RETURN(entry.remote_timeout, parse_duration(text_of(node["remote_timeout"], "30s")));
    if (const YAML::Node queue = node["queue_config"]) {
      ASSIGN_OR_RETURN(entry.batch_send_deadline,
                       parse_duration(text_of(queue["batch_send_deadline"], "5s")));
      ASSIGN_OR_RETURN(entry.sample_age_limit, parse_duration(text_of(queue["sample_age_limit"], "0s")));
    }
    for (const YAML::Node& rule : node["write_relabel_configs"]) entry.rules.push_back(read_rule(rule));
  }
  for (const YAML::Node& node : root["remote_read"]) {
    RemoteReadEntry& entry = config.remote_reads.emplace_back();
    entry.reads_recent = text_of(node["read_recent"]) == "true";
    for (const auto& matcher : node["required_matchers"])
      entry.required_matchers[text_of(matcher.first)] = text_of(matcher.second);
  }
  return config;
}

}  // namespace

Result<PrometheusConfig> parse_prometheus_config(const std::string& yaml) {
  std::string cause;
  try {
    Result<PrometheusConfig> config = read_config(YAML::Load(yaml));
    if (config.ok()) return config;
    cause = config.error().message;
  } catch (const YAML::Exception& error) {
    cause = error.what();
  }
  return make_error(ErrorCode::kCorrupt, "cannot read upstream's configuration: {}", cause);
}

}  // namespace sketchcar
