#include "sidecar/support/ticker.h"

#include <chrono>
#include <condition_variable>
#include <mutex>

namespace sketchcar {

Ticker::Ticker(std::function<Millis()> task)
    : thread_([task = std::move(task)](const std::stop_token& stop) {
        std::mutex mutex;
        std::condition_variable_any wake;
        std::unique_lock lock(mutex);
        while (!stop.stop_requested()) {
          wake.wait_for(lock, stop, std::chrono::milliseconds(task()), [] { return false; });
        }
      }) {}

}  // namespace sketchcar
