#include "sidecar/senders/replica_series.h"

namespace sketchcar {

std::uint64_t hash_of_label(Label label) {
  // Fingerprints add these up. Without a step that is not linear, two labels could swap values unnoticed.
  const std::hash<std::string_view> hash;
  std::uint64_t mixed = (hash(label.name) + 3 * hash(label.value)) * 0x9e3779b97f4a7c15;
  mixed = (mixed ^ (mixed >> 32)) * 0xd6e8feb86659fd93;
  return mixed ^ (mixed >> 32);
}

ReplicaReader::ReplicaReader(std::vector<std::string> names, std::map<std::string, std::string> stripped)
    : names_(std::move(names)), stripped_(std::move(stripped)) {}

Label ReplicaReader::replica_of(std::span<const Label> labels) const {
  for (const std::string& name : names_) {
    if (const std::string_view value = value_in(labels, name); !value.empty()) return {name, value};
  }
  return {};
}

std::optional<ReplicaSeries> ReplicaReader::read(std::span<const Label> labels) const {
  ReplicaSeries series{.replica = replica_of(labels)};
  if (series.replica.name.empty()) return std::nullopt;
  series.fingerprint = hash_of_label({series.replica.name, ""});
  for (const Label& label : labels) {
    const auto is_it = [label](const auto& other) { return Label{other.first, other.second} == label; };
    if (label.name != series.replica.name && !label.value.empty() && std::ranges::none_of(stripped_, is_it))
      series.fingerprint += hash_of_label(label);
  }
  return series;
}

std::optional<ReplicaSeries> ReplicaReader::read_stored(const Labels& stored) const {
  std::vector<Label> labels = stored.all();
  for (const auto& [name, value] : stripped_) {
    if (stored.get(name).empty()) labels.push_back({name, value});
  }
  return read(labels);
}

ReplicaRequest ReplicaReader::read(const SentRequest& request) const {
  ReplicaRequest found;
  for (const WriteBatch::Entry& entry : request.batch.entries) {
    const std::span<const Label> labels = request.labels_of(entry);
    std::optional<ReplicaSeries> series = read(labels);
    found.has_unlabelled |= !series && !labels.empty();
    if (!series) continue;
    if (entry.sample_count > 0)
      series->time = std::clamp(request.batch.samples[entry.first_sample + entry.sample_count - 1].time,
                                kStartOfTime, kEndOfTime);
    series->metric = entry.metric_name;
    series->entry = &entry;
    found.series.push_back(*series);
  }
  return found;
}

}  // namespace sketchcar
