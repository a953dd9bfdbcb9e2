#pragma once

#include <mutex>
#include <string>
#include <utility>

#include "promql/model/result.h"
#include "sidecar/support/log.h"

namespace sketchcar {

/// A fault that may last. It is logged when it begins and when it ends. Safe on any thread.
class Trouble {
 public:
  /// Takes the opening of the first line, and the whole of the second.
  Trouble(std::string consequence, std::string relief)
      : consequence_(std::move(consequence)), relief_(std::move(relief)) {}

  void note(const Status& status) {
    const std::lock_guard lock(mutex_);
    if (!status.ok() && cause_.empty()) log_warning("{}: {}", consequence_, status.error().message);
    if (status.ok() && !cause_.empty()) log_info("{}", relief_);
    cause_ = status.ok() ? "" : status.error().message;
  }

  /// The latest, or empty while all is well.
  std::string cause() const {
    const std::lock_guard lock(mutex_);
    return cause_;
  }

 private:
  const std::string consequence_;
  const std::string relief_;
  mutable std::mutex mutex_;
  std::string cause_;
};

}  // namespace sketchcar
