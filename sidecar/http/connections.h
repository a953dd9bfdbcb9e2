#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "config/live.h"
#include "sidecar/http/peer.h"
#include "sidecar/http/request_memory.h"
#include "sidecar/http/seldom.h"

namespace sketchcar {

/// Gives each accepted socket a thread of its own, so that a request changes no hands and a slow peer delays
/// nobody. One more thread notices who hangs up, and cuts off those who stall or whose memory others need.
class Connections {
 public:
  using Serve = std::function<void(Peer&)>;

  /// Each connection counts `bytes_each` against `memory`, which must outlive this.
  Connections(const Live<std::size_t>& limit, QueryBudget& memory, std::size_t bytes_each, Serve serve);
  ~Connections();

  /// Takes the socket, and closes it once served. With no room, another makes way or this one is closed.
  /// From one thread.
  void start(int socket);
  /// Cuts off the connection that has kept the server waiting longest. False if none is doing that.
  bool make_way();

  // These require that start() is not called again.
  /// Has each connection end with its next response. Returns whether all requests ended within `limit`.
  bool drain(std::chrono::milliseconds limit);
  /// Cancels the requests, gives their responses a moment to leave, and waits for every thread.
  void stop();

 private:
  using Steady = Peer::Steady;
  struct Open {
    Open(int socket, QueryBudget& budget) : peer(socket), memory(&budget) {}
    Peer peer;
    MemoryLease memory;
    std::thread thread;
    bool is_cut = false;
  };

  Status admit(int socket);
  void finish(std::uint64_t id);
  void watch(const std::stop_token& stop);
  // These require `mutex_`.
  static void cut(Open& open);
  bool cut_longest_wait();
  void cut_stalled();
  void cut_for_memory();
  bool is_any_busy() const;

  const Live<std::size_t> limit_;
  const std::size_t descriptor_limit_;  // On connections, by the limit on open files.
  QueryBudget& memory_;
  const std::size_t bytes_each_;
  const Serve serve_;
  const int hang_ups_;  // An epoll instance.
  Seldom cuts_;         // Only the watcher uses this.
  Seldom refusals_;     // Only start() uses this and the next.
  std::uint64_t next_id_ = 0;

  std::mutex mutex_;  // Guards the next three.
  std::condition_variable finished_;
  std::map<std::uint64_t, Open> open_;  // Not by descriptor, which a late event could find reused.
  std::thread last_finished_;           // Joined by the next to finish, or by stop().

  std::jthread watcher_;
};

}  // namespace sketchcar
