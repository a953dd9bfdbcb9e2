#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <functional>
#include <thread>
#include <vector>

namespace sketchcar::testing {

/// Runs each of some functions over and over on a thread of its own, until it is destroyed.
class Chores {
 public:
  explicit Chores(const std::vector<std::function<void()>>& chores) {
    for (const std::function<void()>& chore : chores) {
      threads_.emplace_back([chore, &rounds = rounds_.emplace_back(0)](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
          chore();
          rounds.fetch_add(1, std::memory_order_relaxed);
          std::this_thread::sleep_for(kPause);
        }
      });
    }
  }

  /// Returns once each has come to the end of a run, so that none is left out however threads are scheduled.
  /// The counts are relaxed, or they would order the threads' accesses and so hide races from
  /// ThreadSanitizer.
  void await_a_round() const {
    std::vector<int> before;
    before.reserve(rounds_.size());
    for (const std::atomic<int>& rounds : rounds_) before.push_back(rounds.load(std::memory_order_relaxed));
    for (std::size_t i = 0; i < before.size(); ++i) {
      while (rounds_[i].load(std::memory_order_relaxed) == before[i]) std::this_thread::sleep_for(kPause);
    }
  }

 private:
  static constexpr std::chrono::milliseconds kPause{1};

  std::deque<std::atomic<int>> rounds_;
  std::vector<std::jthread> threads_;
};

}  // namespace sketchcar::testing
