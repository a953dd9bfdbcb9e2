#include "precompute/threads/worker_pool.h"

#include <sched.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "precompute/threads/brief_wait.h"

namespace sketchcar {
namespace {

thread_local const Helpers* helped = nullptr;

}  // namespace

class Helpers::Pool {
 public:
  static Pool& shared() {
    static Pool pool;
    return pool;
  }

  Pool() {
    for (std::size_t i = 0; i < most(); ++i) threads_.emplace_back([this] { serve(); });
  }
  ~Pool() {
    {
      const std::lock_guard lock(mutex_);
      is_stopping_ = true;
    }
    invited_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  void invite(Helpers& helpers) {
    {
      const std::lock_guard lock(mutex_);
      invitations_.insert(invitations_.end(), threads_.size(), &helpers);
    }
    invited_.notify_all();
    if (helpers.parent_ != nullptr) finished_.notify_all();
  }

  void dismiss(Helpers& helpers) {
    std::unique_lock lock(mutex_);
    std::erase(invitations_, &helpers);
    const auto find_nested = [&] { return std::ranges::find(invitations_, &helpers, &Helpers::parent_); };
    while (true) {
      wait_briefly(finished_, lock,
                   [&] { return helpers.working_ == 0 || find_nested() != invitations_.end(); });
      if (helpers.working_ == 0) return;
      take_up(find_nested(), lock);
    }
  }

 private:
  void serve() {
    std::unique_lock lock(mutex_);
    for (;;) {
      invited_.wait(lock, [this] { return is_stopping_ || !invitations_.empty(); });
      if (is_stopping_) return;
      take_up(invitations_.begin(), lock);
    }
  }

  void take_up(const std::deque<Helpers*>::iterator& invitation, std::unique_lock<std::mutex>& lock) {
    Helpers& helpers = **invitation;
    invitations_.erase(invitation);
    ++helpers.working_;
    lock.unlock();
    const Helpers* const outer = std::exchange(helped, &helpers);
    helpers.work_();
    helped = outer;
    lock.lock();
    --helpers.working_;
    finished_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable invited_;
  std::condition_variable finished_;
  std::deque<Helpers*> invitations_;
  bool is_stopping_ = false;
  std::vector<std::thread> threads_;
};

std::size_t Helpers::most() {
  // Past a few, the one thread that takes their rows cannot keep up.
  static constexpr int kMostThreads = 6;
  static const std::size_t kCount = [] {
    cpu_set_t allowed;
    const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    return static_cast<std::size_t>(std::clamp(cores, 1, kMostThreads) - 1);
  }();
  return kCount;
}

Helpers::Helpers(std::function<void()> work) : work_(std::move(work)), parent_(helped) {
  Pool::shared().invite(*this);
}
Helpers::~Helpers() { Pool::shared().dismiss(*this); }

}  // namespace sketchcar
