#pragma once

#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "sidecar/security/identity.h"

namespace sketchcar {

class DataFolder;

/// The callers who had access when upstream last said, kept in the data folder so that they still have it
/// after a restart in an outage. Only salted hashes of their headers are kept. Safe on any thread.
class AdmittedCallers {
 public:
  /// `folder` may be null, and must outlive this.
  explicit AdmittedCallers(const DataFolder* folder);

  bool contains(const Identity::Digest& caller) const;
  /// A change is on disk when this returns, or a failure has been logged.
  void set(const Identity::Digest& caller, bool is_admitted);

  struct Saved {
    std::string salt;
    std::vector<std::string> callers;  ///< The one who was admitted longest ago first.
  };

 private:
  std::string hash_of(const Identity::Digest& caller) const;

  const DataFolder* const folder_;
  mutable std::mutex mutex_;
  Saved saved_;
};

}  // namespace sketchcar
