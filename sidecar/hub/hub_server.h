#pragma once

#include <memory>

#include "config/settings.h"
#include "promql/model/result.h"

namespace sketchcar {

/// A running hub: every part, wired together. It stands where a Sidecar otherwise does.
class HubServer {
 public:
  /// Returns once requests are being served. Requires `settings.hub`.
  static Result<std::unique_ptr<HubServer>> start(Settings settings, const Clock& clock);
  ~HubServer();

  /// Takes the queries and their defaults from `settings`, and nothing else.
  void configure(const Settings& settings);
  int port() const;

 private:
  struct Parts;
  explicit HubServer(std::unique_ptr<Parts> parts);
  std::unique_ptr<Parts> parts_;
};

}  // namespace sketchcar
