#pragma once

#include <memory>

#include "config/settings.h"
#include "promql/model/result.h"
#include "sidecar/metrics/metrics.h"

namespace sketchcar {

/// A running Sketchcar: every part, wired together. Destroying it stops it and saves its state.
class Sidecar {
 public:
  /// Returns once requests are being served. Gives upstream a moment first, to say what queries mean.
  static Result<std::unique_ptr<Sidecar>> start(Settings settings, const Clock& clock);
  ~Sidecar();

  /// Takes the queries, their defaults, a hub's edges, the certificate and what is Live. Changes nothing if
  /// it fails.
  Status configure(const Settings& fresh);
  const Settings& settings() const;
  Metrics& metrics();
  int port() const;

 private:
  struct Parts;
  explicit Sidecar(std::unique_ptr<Parts> parts);
  std::unique_ptr<Parts> parts_;
};

}  // namespace sketchcar
