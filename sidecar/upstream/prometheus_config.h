#pragma once

#include <map>
#include <string>
#include <vector>

#include "promql/model/result.h"
#include "promql/model/time.h"

namespace sketchcar {

using ExternalLabels = std::map<std::string, std::string>;

/// What matters here of one entry of `write_relabel_configs`.
struct RelabelRule {
  std::string action = "replace";
  std::vector<std::string> source_labels;
  std::string separator;  ///< Prometheus prints its default, and leaves out only an empty one.
  std::string regex = "(.*)";
  std::string target_label;

  bool may_rename() const {
    return target_label == "__name__" || target_label.find('$') != std::string::npos;
  }
  friend bool operator==(const RelabelRule&, const RelabelRule&) = default;
};

struct RemoteWriteEntry {
  std::string url;
  std::vector<RelabelRule> rules;
  Millis batch_send_deadline = 0;
  Millis sample_age_limit = 0;  ///< 0 for none.
  Millis remote_timeout = 0;
  std::string text;  ///< All of it, as Prometheus prints it.
  friend bool operator==(const RemoteWriteEntry&, const RemoteWriteEntry&) = default;
};

struct RemoteReadEntry {
  bool reads_recent = false;
  std::map<std::string, std::string> required_matchers;
};

struct PrometheusConfig {
  Millis evaluation_interval = kMinute;
  Millis scrape_interval = kMinute;
  ExternalLabels external_labels;
  std::vector<RemoteWriteEntry> remote_writes;
  Millis longest_scrape_timeout = 0;
  std::vector<RemoteReadEntry> remote_reads;
};

/// Reads the YAML of `/api/v1/status/config`. Fails with kCorrupt.
Result<PrometheusConfig> parse_prometheus_config(const std::string& yaml);

}  // namespace sketchcar
