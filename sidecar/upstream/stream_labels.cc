#include "sidecar/upstream/stream_labels.h"

#include <algorithm>

#include "sidecar/upstream/relabeling.h"

namespace sketchcar {
namespace {

bool may_change(const RelabelRule& rule, const std::string& name) {
  return rule.action.starts_with("label") || rule.target_label == name ||
         rule.target_label.find('$') != std::string::npos;
}

}  // namespace

OwnStream own_stream_of(const UpstreamFacts& facts, const IngestSettings& settings, int port) {
  const bool writes_here = std::ranges::any_of(
      facts.remote_writes, [port](const RemoteWriteEntry& entry) { return writes_to(entry, port); });
  OwnStream stream;
  if (!facts.remote_writes.empty()) {
    for (const std::string& name : settings.replica_labels) stream[name] = {};
  }
  for (const auto& [name, value] : facts.external_labels) stream[name] = {value, writes_here};
  for (const auto& [name, value] : settings.external_labels.value_or(ExternalLabels())) {
    const auto shown = facts.external_labels.find(name);
    if (shown == facts.external_labels.end()) {
      stream[name] = {.value = value};
    } else if (shown->second != value) {
      stream.erase(name);
    }
  }
  for (const RelabelRule& rule : rules_feeding(facts.remote_writes, port))
    std::erase_if(stream, [&](const auto& label) { return may_change(rule, label.first); });
  return stream;
}

}  // namespace sketchcar
