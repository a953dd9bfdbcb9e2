#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "sidecar/senders/mark.h"

namespace sketchcar {

/// A series as each replica of a pair has it.
struct ReplicaSeries {
  Label replica;
  std::uint64_t fingerprint = 0;  ///< Of all its labels but the value of `replica`.
  Millis time = kStartOfTime;     ///< Of its last sample in the request.
  std::string_view metric;
  const WriteBatch::Entry* entry = nullptr;
};

/// The series of a request that have a replica label. Its views point into the request.
struct ReplicaRequest {
  std::vector<ReplicaSeries> series;
  /// Some series lack the label, so the others have it of their own.
  bool has_unlabelled = false;
};

/// Finds the replica label of series. Safe on any thread.
class ReplicaReader {
 public:
  /// A series' replica label is the first of `names` that it has. `stripped` are left out of stored series.
  ReplicaReader(std::vector<std::string> names, std::map<std::string, std::string> stripped);

  /// With an empty name where there is none.
  Label replica_of(std::span<const Label> labels) const;
  std::optional<ReplicaSeries> read(std::span<const Label> labels) const;
  /// As read() gave it when it was sent.
  std::optional<ReplicaSeries> read_stored(const Labels& stored) const;
  ReplicaRequest read(const SentRequest& request) const;

 private:
  std::vector<std::string> names_;
  std::map<std::string, std::string> stripped_;
};

/// Valid only within this process.
std::uint64_t hash_of_label(Label label);

}  // namespace sketchcar
