#include "sidecar/http/connection_threads.h"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <system_error>
#include <utility>

#include "sidecar/log.h"

namespace sketchcar {

bool ConnectionThreads::start(int socket) {
  const std::lock_guard lock(mutex_);
  try {
    if (running_.size() < limit_ || make_way()) {
      running_.emplace(socket, Running{std::thread([this, socket] {
                         serve_(socket);
                         finish(socket);
                       })});
      return true;
    }
    log_warning("refused a connection: {} are busy, which is limits.max_connections", limit_);
  } catch (const std::system_error& error) {
    log_warning("refused a connection: cannot start a thread: {}", error.what());
  }
  close(socket);
  return false;
}

void ConnectionThreads::set_busy(int socket, bool is_busy) {
  const std::lock_guard lock(mutex_);
  running_.at(socket).waiting_since = is_busy ? Steady::time_point::max() : Steady::now();
}

bool ConnectionThreads::make_way() {
  const auto slowest = std::min_element(running_.begin(), running_.end(), [](const auto& a, const auto& b) {
    return a.second.waiting_since < b.second.waiting_since;
  });
  if (slowest == running_.end() || slowest->second.waiting_since == Steady::time_point::max()) return false;
  slowest->second.waiting_since = Steady::time_point::max();
  shutdown(slowest->first, SHUT_RDWR);
  return true;
}

void ConnectionThreads::finish(int socket) {
  std::thread previous;
  {
    // Closing under the lock keeps stop() from shutting down a descriptor that has been reused.
    const std::lock_guard lock(mutex_);
    close(socket);
    previous = std::exchange(last_finished_, std::move(running_.extract(socket).mapped().thread));
    finished_.notify_all();
  }
  if (previous.joinable()) previous.join();
}

void ConnectionThreads::stop() {
  std::unique_lock lock(mutex_);
  const auto none_left = [this] { return running_.empty(); };
  for (const auto& [socket, running] : running_) shutdown(socket, SHUT_RD);
  finished_.wait_for(lock, std::chrono::seconds(2), none_left);
  for (const auto& [socket, running] : running_) shutdown(socket, SHUT_RDWR);
  finished_.wait(lock, none_left);
  if (last_finished_.joinable()) last_finished_.join();
}

}  // namespace sketchcar
