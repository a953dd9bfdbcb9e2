#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "config/settings.h"
#include "precompute/store.h"
#include "sidecar/http/client.h"

namespace sketchcar {

struct BackfillProgress {
  bool is_running = false;
  double fraction_done = 1;  ///< Of what has been missing since nothing last was.
  std::optional<Millis> time_left;
  std::uint64_t samples = 0;  ///< This and the next two count from the start of the process.
  std::uint64_t requests = 0;
  std::uint64_t failures = 0;
  std::string last_error;  ///< Empty once a request has succeeded again.
};

/// Fills the store's holes from Prometheus's remote read, in the order that the store asks for, on a thread
/// of its own.
class Backfiller {
 public:
  /// Starts at once. `store` and `upstream` must outlive it.
  Backfiller(Store& store, HttpClient& upstream, const BackfillSettings& settings,
             std::map<std::string, std::string> external_labels);
  /// Abandons the request in flight.
  ~Backfiller();

  BackfillProgress progress() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace sketchcar
