#pragma once

#include <functional>
#include <thread>

#include "promql/model/time.h"

namespace sketchcar {

/// Runs a task on a thread of its own: at once, and again after each pause that the task returns.
/// Destruction cuts the pause short and waits for the task.
class Ticker {
 public:
  explicit Ticker(std::function<Millis()> task);

 private:
  std::jthread thread_;
};

}  // namespace sketchcar
