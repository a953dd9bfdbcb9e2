#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace sketchcar {

/// Waits for what another core is about to finish. Going to sleep and being woken would take longer than
/// that, so it first only yields.
template <typename Predicate>
void wait_briefly(std::condition_variable& changed, std::unique_lock<std::mutex>& lock, Predicate is_over) {
  constexpr std::chrono::microseconds kBeforeSleeping(200);
  if (is_over()) return;
  const auto until = std::chrono::steady_clock::now() + kBeforeSleeping;
  do {
    lock.unlock();
    std::this_thread::yield();
    lock.lock();
  } while (!is_over() && std::chrono::steady_clock::now() < until);
  changed.wait(lock, is_over);
}

}  // namespace sketchcar
