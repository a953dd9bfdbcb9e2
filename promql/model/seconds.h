#pragma once

#include <chrono>

#include "promql/model/time.h"

namespace sketchcar {

constexpr double to_seconds(Millis time) { return static_cast<double>(time) / kSecond; }

inline double seconds_since(std::chrono::steady_clock::time_point began) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
}

}  // namespace sketchcar
