#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

namespace sketchcar {

/// Gives each accepted socket a thread of its own, so that idle and slow peers delay nobody else.
class ConnectionThreads {
 public:
  using Serve = std::function<void(int socket)>;

  ConnectionThreads(std::size_t limit, Serve serve) : limit_(limit), serve_(std::move(serve)) {}
  ~ConnectionThreads() { stop(); }

  /// Takes the socket, and closes it once served. At the limit, the connection that has kept the server
  /// waiting longest makes way. If there is none, the socket is closed at once and this returns false.
  bool start(int socket);
  /// A connection is busy while its request is being answered, and then never makes way.
  void set_busy(int socket, bool is_busy);
  /// Ends idle connections now, gives responses under way a moment to leave, and waits for every thread.
  /// Requires that start() is not called again.
  void stop();

 private:
  using Steady = std::chrono::steady_clock;
  struct Running {
    std::thread thread;
    Steady::time_point waiting_since = Steady::now();  // The maximum while it is busy or closing.
  };

  bool make_way();  // Requires `mutex_`.
  void finish(int socket);

  const std::size_t limit_;
  const Serve serve_;
  std::mutex mutex_;
  std::condition_variable finished_;
  std::map<int, Running> running_;
  std::thread last_finished_;  // Joined by the next to finish, or by stop().
};

}  // namespace sketchcar
