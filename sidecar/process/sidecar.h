#pragma once

#include <memory>

#include "config/settings.h"
#include "promql/model/result.h"

namespace sketchcar {

/// A running Sketchcar: every part, wired together. Destroying it stops it and saves its state.
class Sidecar {
 public:
  /// Returns once requests are being served. Gives upstream a moment first, to say what queries mean.
  static Result<std::unique_ptr<Sidecar>> start(Settings settings, const Clock& clock);
  ~Sidecar();

  /// Takes the queries, their defaults and a hub's edges from `settings`, and nothing else.
  void configure(const Settings& settings);
  int port() const;

 private:
  struct Parts;
  explicit Sidecar(std::unique_ptr<Parts> parts);
  std::unique_ptr<Parts> parts_;
};

}  // namespace sketchcar
