#pragma once

#include <chrono>

namespace sketchcar {

/// Keeps a warning that callers can provoke from flooding the log. For one thread.
class Seldom {
 public:
  /// True at most once in ten seconds.
  bool is_due() {
    const auto now = std::chrono::steady_clock::now();
    if (now < next_) return false;
    next_ = now + std::chrono::seconds(10);
    return true;
  }

 private:
  std::chrono::steady_clock::time_point next_;
};

}  // namespace sketchcar
