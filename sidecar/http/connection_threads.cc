#include "sidecar/http/connection_threads.h"

#include <sys/socket.h>
#include <unistd.h>

#include <chrono>
#include <system_error>
#include <utility>

#include "sidecar/log.h"

namespace sketchcar {

bool ConnectionThreads::start(int socket) {
  const std::lock_guard lock(mutex_);
  try {
    if (running_.size() < limit_) {
      running_.emplace(socket, std::thread([this, socket] {
                         serve_(socket);
                         finish(socket);
                       }));
      return true;
    }
    log_warning("refused a connection: {} are open already", limit_);
  } catch (const std::system_error& error) {
    log_warning("refused a connection: cannot start a thread: {}", error.what());
  }
  close(socket);
  return false;
}

void ConnectionThreads::finish(int socket) {
  std::thread previous;
  {
    // Closing under the lock keeps stop() from shutting down a descriptor that has been reused.
    const std::lock_guard lock(mutex_);
    close(socket);
    previous = std::exchange(last_finished_, std::move(running_.extract(socket).mapped()));
    finished_.notify_all();
  }
  if (previous.joinable()) previous.join();
}

void ConnectionThreads::stop() {
  std::unique_lock lock(mutex_);
  const auto none_left = [this] { return running_.empty(); };
  for (const auto& [socket, thread] : running_) shutdown(socket, SHUT_RD);
  finished_.wait_for(lock, std::chrono::seconds(2), none_left);
  for (const auto& [socket, thread] : running_) shutdown(socket, SHUT_RDWR);
  finished_.wait(lock, none_left);
  if (last_finished_.joinable()) last_finished_.join();
}

}  // namespace sketchcar
