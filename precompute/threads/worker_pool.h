#pragma once

#include <functional>
#include <memory>

namespace sketchcar {

/// An invitation to the process's spare threads, one for each core beyond the first, to help with a task.
/// Only those that are idle come, so the task must get done even if none does.
class Helpers {
 public:
  /// Each thread that comes calls `work` once. It must not throw.
  explicit Helpers(std::function<void()> work);
  Helpers(const Helpers&) = delete;
  Helpers& operator=(const Helpers&) = delete;
  /// Withdraws the invitation, and waits for those that came. Meanwhile it takes up their own invitations.
  ~Helpers();

  static std::size_t most();

 private:
  class Pool;
  std::function<void()> work_;
  const Helpers* const parent_;  // Whose work the inviting thread is doing, if anyone's.
  std::size_t working_ = 0;      // Under the pool's mutex.
};

}  // namespace sketchcar
