#pragma once

#include <atomic>
#include <cstddef>

namespace sketchcar {

/// One of a limited number of places, counted in `taken`, for as long as this lives. It never waits.
class Place {
 public:
  Place(std::atomic<std::size_t>& taken, std::size_t limit) : taken_(taken) {
    std::size_t count = taken;
    while (count < limit && !is_held_) is_held_ = taken.compare_exchange_weak(count, count + 1);
  }
  Place(const Place&) = delete;
  Place& operator=(const Place&) = delete;
  ~Place() {
    if (is_held_) --taken_;
  }

  bool is_held() const { return is_held_; }

 private:
  std::atomic<std::size_t>& taken_;
  bool is_held_ = false;
};

}  // namespace sketchcar
